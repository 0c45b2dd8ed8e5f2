package web

// LeaveExtraStreams takes all but n of the places for HTTP/2 requests.
func (s *Server) LeaveExtraStreams(n int32) { s.http2.extraStreams.Add(maxExtraStreams - n) }

// ExtraStreamsLeft returns how many are free.
func (s *Server) ExtraStreamsLeft() int32 { return maxExtraStreams - s.http2.extraStreams.Load() }
