// Package calls_test makes live calls as a program would.
package calls_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

var full = flag.Bool("full", false, "run the outage tests with default settings, which takes minutes")

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // these tests mostly wait
	weirtest.Main(m)
}

const (
	chatPath = "/v1/chat/completions"
	streamed = `"stream":true`
	done     = "data: [DONE]\n\n"
)

// serve starts Weir with one model, chat.
func serve(t *testing.T, cfg sim.Config, model, more string) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, cfg)
	return weirtest.Serve(t, provider.Config(model)+more), provider
}

// routeConfig has a route, chat, over the models first and second. The arguments are their settings.
func routeConfig(p *weirtest.Provider, first, second, route string) string {
	return fmt.Sprintf(`
providers: {sim: {type: openai, base_url: %q, keys: [{secret: sim-key}]}}
models: {first: {provider: sim, %s}, second: {provider: sim, %s}}
routes: {chat: {models: [first, second], %s}}
`, p.URL, first, second, route)
}

func call(weir *weirtest.Process, request string, headers ...string) weirtest.Response {
	return weir.Do(http.MethodPost, chatPath, request, headers...)
}

func hello(fields ...string) string { return weirtest.Chat("chat", "Hello", fields...) }

// later makes a call in the background.
func later(weir *weirtest.Process, request string, headers ...string) <-chan weirtest.Response {
	response := make(chan weirtest.Response, 1)
	go func() { response <- call(weir, request, headers...) }()
	return response
}

// open makes a request whose answer is read as it comes.
func open(t *testing.T, weir *weirtest.Process, method, path, body string) io.Reader {
	t.Helper()
	response, err := weir.Open(t.Context(), method, path, body)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func wantModel(t *testing.T, r weirtest.Response, model string) {
	t.Helper()
	if r.Status != http.StatusOK || r.Header.Get("Weir-Model") != model {
		t.Errorf("got %d from %q: %.400s; want an answer from %s", r.Status, r.Header.Get("Weir-Model"), r.Body, model)
	}
}

func wantError(t *testing.T, r weirtest.Response, status int, code string) {
	t.Helper()
	if r.Status != status || r.Get("error.code").Str != code {
		t.Errorf("got %d %.400s, want %d %s", r.Status, r.Body, status, code)
	}
}

func awaitInFlight(t *testing.T, p *weirtest.Provider, n int) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprint(n, " calls are at the provider"), func() bool { return p.Stats().InFlight == n })
}

func awaitQueued(t *testing.T, weir *weirtest.Process, n int64) {
	t.Helper()
	weirtest.Eventually(t, fmt.Sprint(n, " calls are queued"), func() bool {
		return weir.Do(http.MethodGet, "/v1/wait?model=chat&priority=batch", "").Get("position").Int() == n+1
	})
}
