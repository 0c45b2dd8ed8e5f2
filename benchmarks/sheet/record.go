package sheet

import (
	"encoding/json"
	"os"
	"slices"
	"time"
)

// A Record is one scenario's raw results. They all come from one invocation,
// since times drift too much to compare across two.
type Record struct {
	Started time.Time `json:"started"`
	Command string    `json:"command"`
	Machine string    `json:"machine"`
	Rows    []Row     `json:"rows"`
}

// A Row is one peer's runs.
type Row struct {
	Peer    string `json:"peer"`
	Version string `json:"version,omitempty"`
	// Missing says why it could not be installed.
	Missing string `json:"missing,omitempty"`
	Runs    []Run  `json:"runs,omitempty"`
}

// A Run is one measurement of a fresh server.
type Run struct {
	Load    string  `json:"load,omitempty"`
	Figures Figures `json:"figures,omitempty"`
	// Notes are the generator's errors and verdict.
	Notes []string `json:"notes,omitempty"`
	// Failure says why there are no figures.
	Failure string `json:"failure,omitempty"`
}

// Load reads a record.
func Load(path string) (r Record, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(content, &r)
	return r, err
}

// Save writes a record.
func (r Record) Save(path string) error {
	content, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(content, '\n'), 0o644)
}

func (r Record) row(peer string) Row {
	for _, row := range r.Rows {
		if row.Peer == peer {
			return row
		}
	}
	return Row{}
}

// value sums up a figure over the runs that have it.
func (r Row) value(f Figure) (float64, bool) {
	var values []float64
	for _, run := range r.Runs {
		if v, ok := run.Figures[f.Key]; ok {
			values = append(values, v)
		}
	}
	n := len(values)
	if n == 0 {
		return 0, false
	}
	slices.Sort(values)
	if f.Worst {
		return values[n-1], true
	}
	return (values[(n-1)/2] + values[n/2]) / 2, true
}

// ratio is the ratio of two rows' medians.
func (r Row) ratio(f Figure, reference Row) (float64, bool) {
	ours, ok := r.value(f)
	theirs, _ := reference.value(f)
	return ours / theirs, ok && theirs > 0
}

func (r Row) failures() (n int) {
	for _, run := range r.Runs {
		if run.Failure != "" {
			n++
		}
	}
	return n
}
