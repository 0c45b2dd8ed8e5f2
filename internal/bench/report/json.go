package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxJSON is several times the largest result, as a timeline is bounded.
const maxJSON = 1 << 20

// WriteJSON writes a concluded run.
func (r *Result) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // for the sake of "p99<10ms"
	return encoder.Encode(r)
}

// ReadJSON reads what WriteJSON wrote, also after PowerShell has redirected it
// into UTF-16.
func ReadJSON(from io.Reader) (*Result, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxJSON+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxJSON {
		return nil, errors.New("not a result of throng bench --json: it is larger than 1 MiB")
	}
	var r Result
	// A field of the wrong type leaves the others read, so the version can speak first.
	err = json.Unmarshal(data, &r)
	switch {
	case r.Version > Version:
		return nil, fmt.Errorf("its format is version %d and this throng reads version %d: use a newer throng", r.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("not a result of throng bench --json: %w", err)
	case r.Version < 1 || r.Verdict.Limit == "":
		return nil, errors.New("not a result of throng bench --json: it has no version or no verdict")
	}
	return &r, nil
}
