// Package degrade_test overloads a route and sees what its callers get.
package degrade_test

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // these tests mostly wait
	weirtest.Main(m)
}

const (
	chatPath = "/v1/chat/completions"
	streamed = `"stream":true`
	passages = `"weir":{"retrieved":["First passage.","Second passage."]}`
	smaller  = "model: {use: [small]},"
	template = "template: {text: Busy.},"
	// oneAtATime lets a test hold a model's line still, with a call that the provider does not answer.
	oneAtATime = "limits: {concurrency: 1}"
	// oneADay is used up by the first call.
	oneADay = "limits: {rpd: 1}"
)

// setup has a route, chat, on the model big. Its fields are YAML in flow style.
type setup struct{ big, small, steps, more string }

func (s setup) yaml(p *weirtest.Provider) string {
	return fmt.Sprintf(`
providers: {sim: {type: compatible, base_url: %q}}
models: {big: {provider: sim, %s}, small: {provider: sim, %s}}
routes: {chat: {models: [big], degrade: {%s}}}
retry: {base: 10ms, cap: 50ms}
notify: {webhook: {allow: [127.0.0.1]}}
%s
`, p.URL, s.big, s.small, s.steps, s.more)
}

type rig struct {
	*weirtest.Process
	t        *testing.T
	provider *weirtest.Provider
}

func (s setup) start(t *testing.T) rig {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{Record: 100})
	return rig{weirtest.Serve(t, s.yaml(provider)), t, provider}
}

func hello(fields ...string) string { return weirtest.Chat("chat", "Hello", fields...) }

func (r rig) call(request string, headers ...string) weirtest.Response {
	return r.Do(http.MethodPost, chatPath, request, headers...)
}

// want checks that an answer is from model, and lists steps in its header and in its body or first event.
func (r rig) want(got weirtest.Response, model string, steps ...string) {
	r.t.Helper()
	label := got.Get("weir")
	if events := got.Events(); got.Header.Get("Content-Type") == "text/event-stream" {
		label = gjson.Get(events[0].Data, "weir")
	}
	want := ""
	if steps != nil {
		want = fmt.Sprintf(`{"degraded":["%s"],"model":%q}`, strings.Join(steps, `","`), model)
	}
	if got.Status != http.StatusOK || got.Header.Get("Weir-Model") != model || got.Header.Get("Weir-Degraded") != strings.Join(steps, ", ") || label.Raw != want {
		r.t.Errorf("got %d %v %.600s; want %s with %v", got.Status, got.Header, got.Body, model, steps)
	}
}

func (r rig) wantError(got weirtest.Response, status int, words string) {
	r.t.Helper()
	if got.Status != status || !strings.Contains(got.Body, words) {
		r.t.Errorf("got %d %.600s; want %d with %q", got.Status, got.Body, status, words)
	}
}

// occupy takes big's one slot, until the function that it returns is called.
func (r rig) occupy() (release func()) {
	r.provider.Inject(sim.Fault{Kind: sim.Silence, Calls: 1})
	job := r.Submit(hello())
	weirtest.Eventually(r.t, "the slot is taken", func() bool { return r.provider.Stats().InFlight == 1 })
	return func() { r.Do(http.MethodPost, "/v1/jobs/"+job.ID+"/cancel", "") }
}
