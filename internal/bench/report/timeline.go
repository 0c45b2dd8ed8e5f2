package report

// maxPoints bounds a timeline, however long the run.
const maxPoints = 600

// Point is one interval of a run.
type Point struct {
	// At is the interval's end, in seconds since the first dial.
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
	// Connections is how many were open at its end.
	Connections int   `json:"connections"`
	Sent        int64 `json:"sent"`
	Received    int64 `json:"received"`
	Errors      int64 `json:"errors"`
	// The latency of the replies that arrived in it, in milliseconds. Once
	// intervals have been joined, each is that of the worst one.
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
	Max float64 `json:"max_ms"`
}

// Timeline is a run's intervals, in order.
type Timeline []Point

// Add appends the next interval. When the timeline is full, neighbours are
// joined in pairs, and later intervals are gathered to the same width.
func (t *Timeline) Add(p Point) {
	points := *t
	// The last point fills up to the mean width of the others. The margin keeps
	// a ticker's jitter from joining equal intervals.
	if n := len(points); n > maxPoints/2 && points[n-1].Seconds+p.Seconds/2 < points[n-2].At/float64(n-1) {
		points[n-1] = points[n-1].join(p)
		return
	}
	if len(points) == maxPoints {
		for i := range maxPoints / 2 {
			points[i] = points[2*i].join(points[2*i+1])
		}
		points = points[:maxPoints/2]
	}
	*t = append(points, p)
}

func (p Point) join(next Point) Point {
	next.Seconds += p.Seconds
	next.Sent += p.Sent
	next.Received += p.Received
	next.Errors += p.Errors
	next.P50, next.P99, next.Max = max(p.P50, next.P50), max(p.P99, next.P99), max(p.Max, next.Max)
	return next
}
