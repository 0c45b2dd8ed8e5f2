package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// What is left of a variable that is written as a shell would also take it.
	strayVariable = regexp.MustCompile(`\$\{|(^|[\s:])\$[A-Z_][A-Z0-9_]{2,}\b`)
	ownHeader     = regexp.MustCompile(`^(host|connection|upgrade|content-length|transfer-encoding|sec-websocket-.*)$`)
)

// checkSecret never shows the value. If it has variables, check waits until they are expanded.
func (r *report) checkSecret(k key, text string, check func(string) error) {
	if strayVariable.MatchString(variable.ReplaceAllString(text, "")) {
		r.add(k, nil, "write an environment variable exactly as ${NAME}; put text that only looks like one into a variable")
	} else if text != "" && !variable.MatchString(text) {
		if err := check(text); err != nil {
			r.add(k, nil, "%v", err)
		}
	}
}

func (r *report) checkSource(pool key, p Pool) {
	database, query := pool.child("database"), pool.child("query")
	r.checkSecret(database, p.Database, checkDatabase)
	if p.Database != "" || p.Query != "" {
		r.required(database, p.Database, `"postgres://…" or "sqlite:PATH", where the query is to run`)
		r.required(query, strings.TrimSpace(p.Query), `SQL that lists the backends, such as "select url, capacity from gpu_servers"`)
	}
	r.timeout(pool.child("sync"), p.Sync)
}

func (r *report) checkHeaders(table key, headers map[string]string) {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		k, lower := table.child(name), strings.ToLower(name)
		switch {
		case name == "" || !httpToken.MatchString(name):
			r.add(table, nil, `has a key that is not a header's name; write { Authorization = "Bearer ${KEY}" }`)
		case ownHeader.MatchString(lower):
			r.add(k, nil, "is part of the WebSocket handshake, which the gateway writes; remove it")
		case seen[lower]:
			r.add(k, nil, "is given twice, since names of headers ignore case; keep one")
		case headers[name] == "":
			r.add(k, nil, "is empty; give it a value, or remove it")
		default:
			r.checkSecret(k, headers[name], checkHeaderValue)
		}
		seen[lower] = true
	}
}
