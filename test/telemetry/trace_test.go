package telemetry_test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const producerSpan = "00f067aa0ba902b7"

// traceID makes a trace's id from a word.
func traceID(name string) string { return hex.EncodeToString(fmt.Appendf(nil, "%-16s", name)) }

func traceparent(name string) string { return "00-" + traceID(name) + "-" + producerSpan + "-01" }

func TestATraceCrossesProcessesAndRestarts(t *testing.T) {
	t.Parallel()
	otlp, provider := newCollector(t), weirtest.NewProvider(t, sim.Config{})
	hooks, mail := receivers.NewEndpoint(t, nil), receivers.NewMailServer(t, receivers.Plain)
	c := weirtest.NewFleet(t, provider.Config("upstream: gpt-4o, price: {input: 1, output: 2}")+fmt.Sprintf(
		"retry: {base: 10ms}\nnotify: {webhook: {allow: [127.0.0.1]}, email: {smtp: %q, from: weir@example.com}}", "smtp://"+mail.Address))
	hello, hook := weirtest.Chat("chat", "[out:3] Hello"), fmt.Sprintf(`"notify":{"webhook":%q}`, hooks.URL)

	// These wait through a change of dispatcher, since there is no worker yet.
	first := start(t, c, "dispatcher", otlp.overHTTP...)
	both := fmt.Sprintf(`"notify":{"webhook":%q,"email":"ann@example.com"}`, hooks.URL+"/http")
	for name, fields := range map[string][]string{"http": {both}, "cancelled": nil} {
		job := weirtest.JobOf(hello, append(fields, `"id":"`+name+`"`)...)
		first.Job(first.Do(http.MethodPost, "/v1/jobs", job, "Traceparent", traceparent(name), "Tracestate", "acme=1"), http.StatusAccepted)
	}
	first.stop()
	weir := start(t, c, "dispatcher", otlp.overHTTP...)
	weir.Do(http.MethodPost, "/v1/jobs/cancelled/cancel", "")
	weir.Do(http.MethodPost, "/v1/jobs?wait=60", weirtest.JobOf(hello, hook, `"max_wait_seconds":0.1`), "Traceparent", traceparent("expired"))
	provider.Inject(sim.Fault{Kind: sim.ServerError, Calls: 1})
	worker := start(t, c, "worker", otlp.overGRPC...)
	weir.Await("http")

	nc := c.Connect()
	publish := func(name, job string) {
		must(t, nc.PublishMsg(&nats.Msg{Subject: jobs.PublishSubject(priority.Batch, "default"), Data: []byte(job), Header: nats.Header{"traceparent": {traceparent(name)}}}))
	}
	publish("published", weirtest.JobOf(hello))
	publish("refused", weirtest.JobOf(weirtest.Chat("nothing", "Hello"), hook))
	producer, err := client.New(nc, "default")
	must(t, err)
	_, err = producer.Do(propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent("client")}), jobs.Submission{Request: []byte(hello)})
	must(t, err)
	weir.Do(http.MethodPost, chatPath, weirtest.Chat("chat", "Hello", `"stream":true`), "Traceparent", traceparent("live"))
	weir.Do(http.MethodPost, chatPath, "{", "Traceparent", traceparent("garbled"))
	weir.Do(http.MethodPost, chatPath, hello, "Traceparent", strings.TrimSuffix(traceparent("unsampled"), "1")+"0")
	if r := weir.Do(http.MethodPost, chatPath, hello, "Traceparent", "00-\xff"); r.Status != http.StatusOK {
		t.Errorf("a call with a malformed traceparent got %d %s", r.Status, r.Body)
	}

	const plain = `
weir accept @dispatcher
  weir job @worker
    chat gpt-4o @worker
    weir wait @worker`
	want := map[string]string{"published": plain, "client": plain, "unsampled": "", "http": `
weir accept @dispatcher
  weir job @worker
    chat gpt-4o @worker
    chat gpt-4o @worker server_error
    weir email @worker
    weir wait @worker
    weir webhook @worker`, "cancelled": `
weir accept @dispatcher
  weir job @dispatcher
    weir wait @dispatcher`, "expired": `
weir accept @dispatcher
  weir job @dispatcher expired
    weir wait @dispatcher
    weir webhook @worker`, "refused": `
weir accept @dispatcher model_not_found
  weir webhook @worker`, "live": `
weir call @dispatcher
  chat gpt-4o @worker
  weir wait @worker`, "garbled": `
weir call @dispatcher invalid_request`}
	for deadline := time.Now().Add(weirtest.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		missing := false
		for name, lines := range want {
			missing = missing || len(otlp.trace(traceID(name))) < strings.Count(lines, "\n")
		}
		if !missing {
			break
		}
	}
	worker.stop()
	weir.stop()
	for name, lines := range want {
		spans := otlp.trace(traceID(name))
		if got := tree(spans, producerSpan, ""); got != lines || len(spans) != strings.Count(lines, "\n") {
			t.Fatalf("trace %q has %d spans:%s\nwant:%s", name, len(spans), got, lines)
		}
	}

	find := func(name string) span {
		spans := otlp.trace(traceID("http"))
		return spans[slices.IndexFunc(spans, func(s span) bool { return s.Name == name && s.Status.GetMessage() == "" })]
	}
	attempt, wait, job := find("chat gpt-4o"), find("weir wait"), find("weir job")
	for key, value := range map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o", "gen_ai.response.model": "gpt-4o",
		"gen_ai.usage.output_tokens": "3", "server.address": "127.0.0.1", "weir.attempt": "2",
	} {
		if got := valueOf(attempt.Attributes, key); got != value {
			t.Errorf("the attempt's %s is %q, want %q", key, got, value)
		}
	}
	if !slices.IsSorted([]uint64{
		job.StartTimeUnixNano, wait.StartTimeUnixNano, find("weir accept").EndTimeUnixNano, wait.EndTimeUnixNano,
		attempt.StartTimeUnixNano, attempt.EndTimeUnixNano, job.EndTimeUnixNano,
	}) {
		t.Errorf("out of order:\n%v\n%v\n%v", job, wait, attempt)
	}
	calls := hooks.All()
	header := calls[slices.IndexFunc(calls, func(c receivers.Call) bool { return c.Path == "/http" })].Header
	if want := fmt.Sprintf("00-%s-%x-01", traceID("http"), find("weir webhook").SpanId); header.Get("Traceparent") != want || header.Get("Tracestate") != "acme=1" {
		t.Errorf("the webhook came with %v, want traceparent %s", header, want)
	}
	otlp.mu.Lock()
	defer otlp.mu.Unlock()
	for _, metric := range []string{"weir-dispatcher weir.accepted", "weir-worker weir.attempts", "weir-worker gen_ai.client.inference.duration"} {
		if !otlp.metrics[metric] {
			t.Errorf("%s did not come by OTLP", metric)
		}
	}
}

func TestWithNoExporterTheProducersTraceStillReachesTheWebhook(t *testing.T) {
	t.Parallel()
	hooks := receivers.NewEndpoint(t, nil)
	weir := weirtest.Serve(t, weirtest.NewProvider(t, sim.Config{}).Config("")+"notify: {webhook: {allow: [127.0.0.1]}}")
	job := weirtest.JobOf(weirtest.Chat("chat", "Hello"), fmt.Sprintf(`"notify":{"webhook":%q}`, hooks.URL))
	weir.Do(http.MethodPost, "/v1/jobs", job, "Traceparent", traceparent("through"))
	if got := hooks.Await(1)[0].Header.Get("Traceparent"); got != traceparent("through") {
		t.Errorf("got traceparent %q", got)
	}
}
