package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a length of time, written as "250us", "10s" or "1h30m".
type Duration struct{ time.Duration }

// UnmarshalText reads a duration, with or without spaces.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.Join(strings.Fields(string(text)), ""))
	if err != nil {
		return errors.New(`write a number and a unit (us, ms, s, m or h) in quotes, such as "10s" or "1h30m"`)
	}
	d.Duration = parsed
	return nil
}

// String gives the duration as a person would write it: "5m", not "5m0s".
func (d Duration) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m", "µ", "u").Replace(d.Duration.String())
}

// Size is a number of bytes, written as "16MiB", "16 MB" or an integer.
type Size int

// Narrower than humanize, which reads "1,5 MB" as 15 MB, and "32k" as 32,000 where nginx means 32,768.
var sizeSyntax = regexp.MustCompile(`^(?i:\d+( ?b)?|\d+(\.\d\d?)? ?[kmgt](i|b|ib))$`)

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	trimmed := strings.Join(strings.Fields(string(text)), " ")
	n, err := humanize.ParseBytes(trimmed)
	if err != nil || n > math.MaxInt || !sizeSyntax.MatchString(trimmed) {
		return errors.New(`write a number of bytes, or a size such as "64KiB", "1.5MiB" or "16 MB"`)
	}
	*s = Size(n)
	return nil
}

// String gives the size exactly, in the largest binary unit that divides it.
func (s Size) String() string {
	n, unit := int64(s), 0
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n != 0 && n%1024 == 0 && unit < len(units)-1 {
		n, unit = n/1024, unit+1
	}
	return strconv.FormatInt(n, 10) + units[unit]
}
