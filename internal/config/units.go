package config

import (
	"cmp"
	"errors"
	"math"
	"net/netip"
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

// Rate is a number of events in a period, written as "10/s", "600/m", "5/10s" or a number per second.
// The zero Rate is no limit.
type Rate struct {
	Count  float64
	Period time.Duration
}

var rateSyntax = regexp.MustCompile(`^(\d{1,9}(?:\.\d\d?)?)(?:/(\d{0,5})(s|m|h)(?:ec|econd|in|inute|our)?)?$`)

// UnmarshalText reads a rate.
func (r *Rate) UnmarshalText(text []byte) error {
	parts := rateSyntax.FindStringSubmatch(strings.Join(strings.Fields(string(text)), ""))
	if parts == nil {
		return errors.New(`write a number per second, or a rate such as "10/s", "600/m" or "5/10s"`)
	}
	// The pattern admits only what these two read.
	r.Count, _ = strconv.ParseFloat(parts[1], 64)
	r.Period, _ = time.ParseDuration(cmp.Or(parts[2], "1") + cmp.Or(parts[3], "s"))
	if r.Count == 0 || r.Period == 0 {
		return errors.New("could mean no limit or nothing at all; remove the key for no limit")
	}
	return nil
}

// String gives the rate as UnmarshalText reads it.
func (r Rate) String() string {
	return strconv.FormatFloat(r.Count, 'f', -1, 64) + "/" + strconv.Itoa(int(r.Period.Seconds())) + "s"
}

// Network is a range of addresses, written as "10.0.0.0/8" or as one address.
type Network struct{ netip.Prefix }

// UnmarshalText reads a network. IPv4 within IPv6 becomes plain IPv4, as peers' addresses do.
func (n *Network) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(written)
	if addr, notOne := netip.ParseAddr(written); notOne == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return errors.New(`must be an IP address or a network, such as "10.0.0.7" or "10.0.0.0/8"`)
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	n.Prefix = prefix.Masked()
	return nil
}
