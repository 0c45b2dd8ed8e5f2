package web

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"throng/engine"
)

// A Route serves a path and all below it. The longest path wins, on whole
// segments. Any of Upgrader, Responder and Handler may be nil.
type Route struct {
	Path string
	// Upgrader takes WebSocket requests, on the connection's loop.
	Upgrader Upgrader
	// Responder takes other plain requests, on the loop too.
	Responder Responder
	// Handler takes all others, through net/http. It defaults to the Responder's.
	Handler http.Handler
}

// An Upgrader takes over a connection whose request asks for a WebSocket. It
// must not block, and must either set a handler on c or Refuse it.
type Upgrader interface {
	Upgrade(c *engine.Conn, r Request)
}

type routeError struct {
	status int
	text   string
}

var (
	errNoRoute = &routeError{http.StatusNotFound, "no route has this path"}
	errBadPath = &routeError{http.StatusBadRequest, "a path cannot have dot segments, backslashes or encoded slashes"}
)

// routes is sorted longest first. Paths have no final slash, so the root's is empty.
type routes []Route

func newRoutes(list []Route) (routes, error) {
	var all routes
	for _, r := range list {
		path := strings.TrimRight(r.Path, "/")
		if !strings.HasPrefix(r.Path, "/") || slices.ContainsFunc(all, func(other Route) bool { return other.Path == path }) {
			return nil, fmt.Errorf("the route %q must begin with a slash, and be given once", r.Path)
		}
		if r.Path = path; r.Handler == nil && r.Responder != nil {
			r.Handler = r.Responder.Handler()
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b Route) int { return len(b.Path) - len(a.Path) })
	return all, nil
}

// find takes an escaped path, and returns its route and its escaped rest.
func (all routes) find(escaped []byte) (*Route, []byte, *routeError) {
	path, ok := decodePath(escaped)
	if !ok {
		return nil, nil, errBadPath
	}
	for i := range all {
		r := &all[i]
		if n := len(r.Path); len(path) < n || string(path[:n]) != r.Path || len(path) > n && path[n] != '/' {
			continue
		}
		if len(escaped) == 1 {
			return r, nil, nil // the root is no longer than its route
		}
		for range len(r.Path) {
			if escaped[0] == '%' {
				escaped = escaped[2:]
			}
			escaped = escaped[1:]
		}
		return r, escaped, nil
	}
	return nil, nil, errNoRoute
}

// decodePath refuses what a backend might resolve to a path outside the route.
func decodePath(escaped []byte) ([]byte, bool) {
	path, slash := escaped, []byte("/")
	if bytes.IndexByte(escaped, '%') >= 0 {
		text, err := url.PathUnescape(string(escaped))
		if path = []byte(text); err != nil || bytes.Count(path, slash) != bytes.Count(escaped, slash) {
			return nil, false
		}
	}
	for rest, more := path, true; more; {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, slash)
		if end := bytes.IndexAny(segment, ";#"); end >= 0 {
			segment = segment[:end] // some servers drop parameters, or a fragment
		}
		if string(segment) == "." || string(segment) == ".." {
			return nil, false
		}
	}
	return path, bytes.IndexByte(path, '\\') < 0
}
