package wire

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

// feed offers a response step bytes at a time, as the engine would.
func feed(method, response string, step int) (body string, last Part, err error) {
	s := &httpSession{protocol: &keepAlive{method: method}}
	var data []byte
	for seen := 0; response != ""; seen = len(data) {
		n := min(step, len(response))
		data, response = append(data, response[:n]...), response[n:]
		for ; len(data) > 0 && n > 0; seen = 0 {
			if last.Last {
				return body, last, errors.New("the response ended early")
			} else if n, last, err = s.read(data, seen); err != nil {
				return body, last, err
			}
			body, data = body+string(last.Data), data[n:]
		}
	}
	return body, last, nil
}

func TestResponsesReadAsNetHTTPReadsThem(t *testing.T) {
	for _, c := range [][2]string{
		{"GET", "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello"},
		{"GET", "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: foo, Close\r\n\r\n"},
		{"GET", "HTTP/1.1 204 No Content\r\n\r\n"},
		{"GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"},
		{"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"},
		{"GET", "HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\nx"},
		{"GET", "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 1\r\n\r\nx"},
		{"GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n2;a=b\r\nhe\r\nA\r\n0123\r\n6789\r\n0\r\nSum: 1\r\n\r\n"},
	} {
		want, err := http.ReadResponse(bufio.NewReader(strings.NewReader(c[1])), &http.Request{Method: c[0]})
		if err != nil {
			t.Fatal(err)
		}
		wantBody, _ := io.ReadAll(want.Body)
		for step := 1; step <= len(c[1]); step++ {
			body, last, err := feed(c[0], c[1], step)
			if err != nil || body != string(wantBody) || !last.Last || last.Final != want.Close || last.Refusal != 0 != (want.StatusCode >= 400) {
				t.Fatalf("%q in steps of %d: %q, %+v, %v", c[1], step, body, last, err)
			}
		}
	}
}

func TestMalformedResponsesAreRefused(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "Transfer-Encoding: chunked\r\n\r\n"
	for _, response := range []string{
		"-ERR", "HTTP/1.1 101 Switching\r\n\r\n", ok + strings.Repeat("a", maxHead),
		ok + "Content-Length: -1\r\n\r\n", ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
		ok + chunked + "z\r\n", ok + chunked + "1\r\nab\r\n", ok + chunked + strings.Repeat("0", maxHead),
	} {
		if _, _, err := feed("GET", response, 7); !errors.Is(err, ErrProtocol) {
			t.Errorf("%.60q: %v", response, err)
		}
	}
}
