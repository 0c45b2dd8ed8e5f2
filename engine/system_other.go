//go:build !linux

package engine

import "fmt"

func newSystem(options Options) (system, error) {
	if options.Kind != Auto && options.Kind != Portable {
		return nil, fmt.Errorf("the engine %s needs Linux: use auto or portable", options.Kind)
	}
	return newPortable(), nil
}
