//go:build !unix

package bench

import "math"

func descriptorLimit() int { return math.MaxInt32 }
