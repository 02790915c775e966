package jobs_test

import (
	"net/http"
	"testing"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// BenchmarkPipeline is for profiles: client, Weir, NATS and provider share one process.
func BenchmarkPipeline(b *testing.B) {
	request := weirtest.Chat("chat", sim.Prompt(230, 16))
	for name, once := range map[string]func(*weirtest.Process) bool{
		"job": func(w *weirtest.Process) bool {
			r := w.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(request))
			return w.Do(http.MethodGet, r.Header.Get("Location")+"?wait=30", "").Get("status").Str == "completed"
		},
		"call": func(w *weirtest.Process) bool {
			return w.Do(http.MethodPost, "/v1/chat/completions", request).Status == http.StatusOK
		},
	} {
		b.Run(name, func(b *testing.B) {
			w := weirtest.Serve(b, weirtest.NewProvider(b, sim.Config{}).Config(""))
			b.SetParallelism(128)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if !once(w) {
						b.Error("a request failed")
					}
				}
			})
		})
	}
}
