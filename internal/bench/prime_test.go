package bench

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"throng/internal/bench/report"
)

func TestAPrimingRequestIsSentOnceAndNotCounted(t *testing.T) {
	t.Parallel()
	for name, idle := range map[string]bool{"under load": false, "idle": true} {
		t.Run(name, func(t *testing.T) {
			var served atomic.Int64
			plan := planFor("http://" + serveHTTP(t, listen(t), func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				served.Add(1)
				_, _ = w.Write(body)
			}))
			plan.Connections, plan.Prime, plan.Idle = 5, true, idle
			o := run(t, plan)
			wantErrors(t, o)
			if o.Connections != 5 || o.Sent != o.Received || served.Load() != o.Received+5 {
				t.Errorf("%d connections sent %d and received %d, and the server answered %d", o.Connections, o.Sent, o.Received, served.Load())
			}
		})
	}
}

func TestAConnectionThatCannotBePrimedIsNotOpen(t *testing.T) {
	t.Parallel()
	for cause, handler := range map[report.Cause]http.HandlerFunc{
		report.CauseStatus(404): http.NotFound,
		report.CauseHandshake:   func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") },
	} {
		plan := planFor("http://" + serveHTTP(t, listen(t), handler))
		plan.Prime = true
		o := run(t, plan)
		wantErrors(t, o, cause)
		if o.Connections != 0 || o.Sent != 0 {
			t.Errorf("%s: %d connections sent %d", cause, o.Connections, o.Sent)
		}
	}
}
