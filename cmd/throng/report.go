package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"throng/internal/bench/report"
)

func newReportCommand() *cobra.Command {
	var html string
	cmd := &cobra.Command{
		Use:   "report RUN.json...",
		Short: "Show saved runs of bench, side by side",
		Long: fmt.Sprintf("Report reads up to %d files written by bench --json and prints their figures side by side,\n"+
			"with ratios to the first. One file gives its summary.", report.MaxRuns),
		Example: "  throng report before.json after.json --html compare.html",
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) < 1 || len(paths) > report.MaxRuns {
				return fmt.Errorf("report takes between 1 and %d files written by bench --json, and was given %d", report.MaxRuns, len(paths))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			runs := make([]report.Run, len(paths))
			for i, path := range paths {
				result, err := readResult(path)
				if err != nil {
					return usageError{err}
				}
				runs[i] = report.Run{Name: path, Result: result}
			}
			// "--html *.json" is an easy slip, and a run may be hard to repeat.
			if info, err := os.Stat(html); err == nil && info.Mode().IsRegular() {
				if _, err := readResult(html); err == nil {
					return usageError{fmt.Errorf("--html would overwrite the run in %s: name another file", html)}
				}
			}
			page := func(w io.Writer) error { return report.WriteHTML(w, runs...) }
			if err := writeOutput(html, cmd.OutOrStdout(), page); err != nil || html == "-" {
				return err
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), report.Compare(runs))
			return err
		},
	}
	cmd.Flags().StringVar(&html, "html", "", "also write a page with plots to `FILE` (- for standard output, instead of the text)")
	return cmd
}

func readResult(path string) (*report.Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	result, err := report.ReadJSON(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}
