package admin

import (
	"maps"
	"slices"
)

const MaxConnections = maxConnections

// Patterns lists the routes of a port with no services.
func Patterns() (open, locked []string) {
	o, l := new(Port).routes()
	return slices.Sorted(maps.Keys(o)), slices.Sorted(maps.Keys(l))
}
