package peer

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSlowStepsRepeatOnlyAfterAFailureOrAChange(t *testing.T) {
	source, cache := t.TempDir(), t.TempDir()
	for i, step := range []struct {
		list, program string
		runs, fails   bool
	}{
		{"one", "no-such-installer", true, true},
		{"one", "true", true, false},
		{"one", "true", false, false},
		{"two", "true", true, false},
		{"one", "true", true, false},
	} {
		if err := os.WriteFile(filepath.Join(source, "list"), []byte(step.list), 0o644); err != nil {
			t.Fatal(err)
		}
		ran := false
		got := Install(t.Context(), Package{"peer", func(j *Job) string {
			j.Once([]string{"list"}, func() {
				ran = true
				j.Run(step.program)
			})
			return j.Run("echo", "v1")
		}}, source, cache)
		if ran != step.runs || (got.Err != nil) != step.fails || (got.Version == "v1") == step.fails {
			t.Errorf("step %d: ran %v, got %+v", i, ran, got)
		}
	}
}
