package pace

// A Share is one loop's connections: every Stride-th from First on, short of End.
//
// Loops beyond the number of cores work in shifts, and each shift has a block of
// consecutive connections. Messages are dealt in that order, so a few loops are
// awake at a time and each handles a run of them. Dealt to all loops in turn,
// every message would wake another process.
type Share struct {
	Shift              int
	First, Stride, End int
}

// Shifts is how many there are. Each has a loop for every core, or more.
func Shifts(loops, cores int) int { return max(loops/max(cores, 1), 1) }

// ShareOf returns the share of the loop with that index.
func ShareOf(loop, loops, shifts, connections int) Share {
	shift := ((loop+1)*shifts - 1) / loops
	from, to := shift*loops/shifts, (shift+1)*loops/shifts
	block := func(loop int) int { return int(int64(connections) * int64(loop) / int64(loops)) }
	return Share{Shift: shift, First: block(from) + loop - from, Stride: to - from, End: block(to)}
}

// Among returns how many of the first n connections are in s.
func (s Share) Among(n int) int { return max(min(n, s.End)-s.First+s.Stride-1, 0) / s.Stride }

// Connection returns the ith connection of s.
func (s Share) Connection(i int) int { return s.First + i*s.Stride }

// Index undoes Connection.
func (s Share) Index(connection int) int { return (connection - s.First) / s.Stride }
