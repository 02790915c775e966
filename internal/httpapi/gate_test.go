package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestShutGateAnswersProbesAndWaitsForCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				time.Sleep(time.Minute)
			}
		}))
		status := func(path string) int {
			w := httptest.NewRecorder()
			gate.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			return w.Code
		}
		go status("/slow")
		synctest.Wait()
		time.AfterFunc(time.Second, func() {
			if probe, call := status("/healthz"), status("/v1/jobs"); probe != http.StatusOK || call != http.StatusServiceUnavailable {
				t.Errorf("while draining, a probe got %d and a request %d", probe, call)
			}
		})
		began := time.Now()
		if gate.Shut(t.Context()); time.Since(began) != time.Minute {
			t.Errorf("waited %s for a call of a minute", time.Since(began))
		}
	})
}
