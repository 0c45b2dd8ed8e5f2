package main

import "github.com/spf13/cobra"

func commands() []*cobra.Command {
	return []*cobra.Command{
		newBenchCommand(),
		newDoctorCommand(),
		newReportCommand(),
		newServeCommand(),
		newCheckCommand(),
		newBackendCommand(),
		newLotCommand(),
		newBackupCommand(),
		newTokenCommand(),
		newVersionCommand(),
	}
}
