// Package engine runs very many TCP connections on a few event loops. It knows
// no protocol: a [Handler] is given a connection's bytes and events.
//
// Each connection belongs to one [Loop], and only that loop's goroutine may
// touch it. Handlers run there, one at a time, and must never block. Slow work
// goes to [Conn.Work]; other goroutines reach a connection through its [Handle].
//
// An idle connection owns no goroutine, buffer or runtime timer. Buffers are
// borrowed while unread input or unsent output exists, under one budget.
package engine
