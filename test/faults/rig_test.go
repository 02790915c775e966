// Package faults_test holds Weir to the right response to each way in which a provider or a caller
// can misbehave.
package faults_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"strconv"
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

const chatPath = "/v1/chat/completions"

// mode is a way to ask for an answer.
type mode string

const (
	asJob    mode = "job"
	asCall   mode = "call"
	asStream mode = "stream"
)

// setup is what differs from a route, chat, over the models first and second. The strings are YAML.
type setup struct {
	sim                                  sim.Config // first's provider
	keys, first, second, route, settings string
}

type rig struct {
	*weirtest.Process
	t             *testing.T
	mode          mode
	streamed      bool
	first, second *weirtest.Provider
	breakers      *weirtest.Breakers
}

// inEachMode runs test on a fresh Weir for a job, a live call and a streamed live call.
func inEachMode(t *testing.T, s setup, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, m := range []mode{asJob, asCall, asStream} {
		t.Run(string(m), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, m, s))
		})
	}
}

func newRig(t *testing.T, m mode, s setup) *rig {
	s.sim.Record = 1000
	r := &rig{t: t, mode: m, streamed: m == asStream, first: weirtest.NewProvider(t, s.sim), second: weirtest.NewProvider(t, sim.Config{})}
	r.Process = weirtest.Serve(t, fmt.Sprintf(`
providers:
  one: {type: %s, base_url: %q, keys: [%s]}
  two: {type: openai, base_url: %q, keys: [{secret: key-two}]}
models:
  first: {provider: one, %s}
  second: {provider: two, %s}
routes:
  chat: {models: [first, second], %s}
retry: {base: 10ms, cap: 100ms}
%s`, cmp.Or(s.sim.Type, sim.OpenAI), r.first.URL, cmp.Or(s.keys, "{secret: key-a}"), r.second.URL, s.first, s.second, s.route,
		cmp.Or(s.settings, "breaker: {cooldown: 1h}")))
	r.breakers = r.WatchBreakers()
	return r
}

// answer is what came of a request, in whichever mode.
type answer struct {
	weirtest.Response
	model, text string
	attempts    int
	failure     string // the error's message
}

func (r *rig) request(model, prompt string, fields ...string) string {
	return weirtest.Chat(model, prompt, append([]string{fmt.Sprintf(`"stream":%t`, r.streamed)}, fields...)...)
}

func (r *rig) ask(model, prompt string, fields ...string) answer {
	request := r.request(model, prompt, fields...)
	if r.mode == asJob {
		job := r.Await(r.Submit(request).ID)
		a := answer{model: job.ServedBy.Model, attempts: job.Attempts, Response: weirtest.Response{Body: string(job.JSON())}}
		body := job.Response
		if job.Error != nil {
			a.failure = job.Error.Message
		} else if body == nil {
			body = []byte(r.Do(http.MethodGet, a.Get("response_url").Str, "").Body)
		}
		a.text = gjson.GetBytes(body, "choices.0.message.content").Str
		return a
	}
	return r.read(r.Do(http.MethodPost, chatPath, request))
}

func (r *rig) read(response weirtest.Response) answer {
	a := answer{Response: response, model: response.Header.Get("Weir-Model")}
	a.attempts, _ = strconv.Atoi(a.Header.Get("Weir-Attempts"))
	if a.Status != http.StatusOK || r.mode == asCall {
		a.text, a.failure = a.Get("choices.0.message.content").Str, a.Get("error.message").Str
		return a
	}
	for _, event := range a.Events() {
		a.text += gjson.Get(event.Data, "choices.0.delta.content").Str
		a.failure += gjson.Get(event.Data, "error.message").Str
	}
	if done := strings.HasSuffix(a.Body, "data: [DONE]\n\n"); done == (a.failure != "") {
		r.t.Errorf("a stream must end in either [DONE] or an error: %.2000s", a.Body)
	}
	return a
}

func (r *rig) wantServed(a answer, model string, attempts int) {
	r.t.Helper()
	if a.failure != "" || a.text == "" || a.model != model || a.attempts != attempts {
		r.t.Errorf("got model %q in %d attempts, want an answer from %s in %d: %d %.600s", a.model, a.attempts, model, attempts, a.Status, a.Body)
	}
}

func (r *rig) wantFailure(a answer, status int, text string) {
	r.t.Helper()
	if r.mode == asJob {
		a.Status = int(a.Get("error.status").Int())
	}
	if a.Status != status || !strings.Contains(a.failure, text) || a.failure == "" {
		r.t.Errorf("got %d %.600s, want %d and an error with %q", a.Status, a.Body, status, text)
	}
}

func (r *rig) wantCalls(first, second int) {
	r.t.Helper()
	if a, b := r.first.Stats().Calls, r.second.Stats().Calls; a != first || b != second {
		r.t.Errorf("the models saw %d and %d calls, want %d and %d", a, b, first, second)
	}
}
