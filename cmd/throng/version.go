package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release. Any other build has the one that Go derives from git.
var version string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var derived string
			if info, ok := debug.ReadBuildInfo(); ok {
				derived = info.Main.Version
			}
			name := cmp.Or(version, derived, "(devel)")
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "throng %s %s %s/%s\n", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
