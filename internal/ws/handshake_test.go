package ws_test

import (
	"bufio"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"throng/engine"
	"throng/internal/httphead"
	"throng/internal/ws"
	"throng/internal/wstest"
	"throng/web"
)

func lists(h http.Header, name, token string) bool {
	return strings.Contains(strings.ToLower(strings.Join(h.Values(name), ",")), token)
}

func FuzzRequest(f *testing.F) {
	valid := strings.TrimSuffix(wstest.Request("/a?b"), "\r\n\r\n")
	for _, seed := range []string{
		valid, valid + "\r\nContent-Length: 1", valid + "\r\nTransfer-Encoding: chunked", valid + "\r\nA: 1\r\n 2",
		strings.ReplaceAll(valid, "\r", ""), strings.Replace(valid, "/a", "http://b/%2e", 1), "\x16\x03",
	} {
		f.Add(seed)
	}
	address := wstest.Web(f, wstest.Engine(f, engine.Options{Loops: 1}), web.Options{}, web.Route{Path: "/", Upgrader: &relay{}})
	f.Fuzz(func(t *testing.T, head string) {
		if head += "\r\n\r\n"; strings.HasPrefix(head, "OPTIONS *") {
			return // net/http answers it, after any body
		}
		c := wstest.Dial(t, address)
		defer c.Reset() // leaves no port in TIME_WAIT
		c.Write(head)
		answer, err := http.ReadResponse(c.Reader(), nil)
		if err != nil {
			t.Fatalf("%q: %v", head, err)
		}
		if answer.StatusCode >= http.StatusBadRequest {
			return
		}
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head)))
		if err != nil {
			t.Fatalf("%q got %s, but net/http says: %v", head, answer.Status, err)
		}
		key := r.Header.Get("Sec-WebSocket-Key")
		nonce, err := base64.StdEncoding.DecodeString(key)
		if err != nil || len(nonce) != 16 || r.Method != http.MethodGet || r.Proto != "HTTP/1.1" || r.ContentLength != 0 ||
			!lists(r.Header, "Upgrade", "websocket") || !lists(r.Header, "Connection", "upgrade") ||
			r.Header.Get("Sec-WebSocket-Version") != "13" || answer.Header.Get("Sec-WebSocket-Accept") != wstest.Proof(key) {
			t.Fatalf("%q got %+v", head, answer)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	request := &http.Request{Header: http.Header{"Sec-Websocket-Key": {wstest.Key}}}
	for _, seed := range []string{
		wstest.Switching(request) + "\x81\x00", wstest.Switching(request, "Sec-WebSocket-Protocol: two"),
		wstest.Switching(request, "Sec-WebSocket-Extensions: x"), "HTTP/1.1 100 Go on\r\n\r\n" + wstest.Switching(request),
		"HTTP/1.0 403 No\r\nA: b\r\n\r\nbody", "SSH",
	} {
		f.Add(seed, uint16(20))
	}
	proof, offer := ws.Proof([]byte(wstest.Proof(wstest.Key))), httphead.Fields("Sec-WebSocket-Protocol: one, two\r\n")
	f.Fuzz(func(t *testing.T, data string, cut uint16) {
		whole, wholeErr := ws.ReadAnswer([]byte(data), 0, proof, offer)
		seen := int(cut) % (len(data) + 1)
		got, err := ws.ReadAnswer([]byte(data[:seen]), 0, proof, offer)
		if got.Length == 0 && err == nil {
			got, err = ws.ReadAnswer([]byte(data), seen, proof, offer)
		}
		if got.Length != whole.Length || (err == nil) != (wholeErr == nil) {
			t.Fatalf("%q cut at %d: got %d, %v; want %d, %v", data, seen, got.Length, err, whole.Length, wholeErr)
		}
		if got.Length == 0 || err != nil {
			return
		}
		in, r := bufio.NewReader(strings.NewReader(data[:got.Length])), &http.Response{}
		for r.StatusCode != http.StatusSwitchingProtocols {
			if r, err = http.ReadResponse(in, nil); err != nil {
				return // over Content-Length or the like, which mean nothing in a 1xx
			}
		}
		protocol := r.Header.Get(ws.ProtocolField)
		if in.Buffered() > 0 || r.Header.Get("Sec-WebSocket-Accept") != string(proof[:]) || !lists(r.Header, "Upgrade", "websocket") ||
			r.Header.Get("Sec-WebSocket-Extensions") != "" || protocol != string(got.Protocol) || protocol != "" && protocol != "one" && protocol != "two" {
			t.Fatalf("%q is accepted, and net/http reads %+v", data, r)
		}
	})
}

func TestParseTarget(t *testing.T) {
	for url, want := range map[string]ws.Target{
		"ws://a":                {Address: "a:80", Host: "a", Path: "/"},
		"WS://[::1]:9/b%2Fc?d=": {Address: "[::1]:9", Host: "[::1]:9", Path: "/b%2Fc", Query: "d="},
		"ws://a:/é?b c":         {Address: "a:80", Host: "a:", Path: "/%C3%A9", Query: "b%20c"},
	} {
		if got, err := ws.ParseTarget(url); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", url, got, err)
		}
	}
}
