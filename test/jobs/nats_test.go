package jobs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

func publish(t *testing.T, js jetstream.JetStream, subject, job string, options ...jetstream.PublishOpt) uint64 {
	t.Helper()
	ack, err := js.Publish(t.Context(), subject, []byte(job), options...)
	if err != nil {
		t.Fatal(err)
	}
	return ack.Sequence
}

func TestPublishedJobIsAnnouncedAndStored(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, "")
	nc := w.Connect()
	js := jetStream(t, nc)
	events, results := subscribe(t, nc, "weir.events.default.*"), subscribe(t, nc, "weir.results.default.*")

	seq := publish(t, js, "weir.jobs.batch.default", weirtest.JobOf(hello(), `"priority":"interactive"`, `"metadata":{"k":"v"}`))
	id := fmt.Sprintf("seq-batch-%d", seq)
	for _, status := range []jobs.Status{jobs.Queued, jobs.InProgress, jobs.Completed} {
		event := next(t, events)
		want(t, "event", fmt.Sprint(event.ID, event.Status, event.Metadata, event.Wait != nil), fmt.Sprint(id, status, map[string]string{"k": "v"}, status == jobs.Queued))
	}
	result := next(t, results)
	want(t, "priority, by the subject", result.Priority, priority.Batch)

	stream, err := js.Stream(t.Context(), "WEIR_RESULTS")
	if err != nil {
		t.Fatal(err)
	}
	later, err := stream.GetLastMsgForSubject(t.Context(), "weir.results.default."+id)
	if err != nil {
		t.Fatal(err)
	}
	want(t, "stored result", string(later.Data), string(result.JSON()))
	weirtest.Eventually(t, "the inbox is trimmed", func() bool { return stored(t, js, "WEIR_INBOX_BATCH") == 0 })
}

func TestEveryPublishedJobGetsAResult(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "queue: {max_jobs: 1}")
	nc := w.Connect()
	js := jetStream(t, nc)
	results := subscribe(t, nc, "weir.results.>")
	const subject = "weir.jobs.standard.default"
	publish(t, js, subject, weirtest.JobOf(hello(), `"id":"taken"`))
	publish(t, js, subject, weirtest.JobOf(hello(), `"id":"taken"`))

	for _, c := range []struct {
		subject, job, msgID string
		id                  string // empty for the one made of its sequence
		code                jobs.Code
	}{
		{subject, "not JSON", "", "", jobs.CodeInvalidRequest},
		{subject, weirtest.JobOf(hello(), `"id":"a.*"`), "", "", jobs.CodeInvalidRequest},
		{subject, weirtest.JobOf(hello(), `"id":"typo"`, `"priorty":"batch"`), "", "typo", jobs.CodeInvalidRequest},
		{subject, weirtest.JobOf(weirtest.Chat("nope", "a"), `"id":"model"`), "", "model", jobs.CodeModelNotFound},
		{subject, weirtest.JobOf(weirtest.Chat("other", "a"), `"id":"model"`), "", "", jobs.CodeModelNotFound},
		{subject, weirtest.JobOf(weirtest.Chat("nope", "a"), `"id":"taken"`), "", "", jobs.CodeModelNotFound},
		{subject, weirtest.JobOf(tagged("x"), `"id":"taken"`), "", "", jobs.CodeConflict},
		{subject, weirtest.JobOf(hello(), `"id":"late"`), "", "late", jobs.CodeQueueFull},
		{subject, weirtest.JobOf(hello(), `"id":"dedupe"`), "someone-1", "dedupe", jobs.CodeInvalidRequest},
		{"weir.jobs.standard.stranger", weirtest.JobOf(hello(), `"id":"who"`), "", "who", jobs.CodeForbidden},
	} {
		seq := publish(t, js, c.subject, c.job, jetstream.WithMsgID(c.msgID))
		if c.id == "" {
			c.id = fmt.Sprintf("seq-standard-%d", seq)
		}
		if result := next(t, results); result.ID != c.id || result.Status != jobs.Failed || result.Error.Code != c.code {
			t.Errorf("%s: got %s, want %s failed with %s", c.job, result.JSON(), c.id, c.code)
		}
	}
	w.Worker()
	result := next(t, results)
	want(t, "the one good job", result.ID+" "+string(result.Status), "taken completed")
}

func TestEmptyMessageWithAStatusHeaderHoldsUpNothing(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, "")
	nc := w.Connect()
	js, results := jetStream(t, nc), subscribe(t, nc, "weir.results.>")
	for _, status := range []string{"draft", "409"} {
		if _, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "weir.jobs.batch.default", Header: nats.Header{"Status": {status}}}); err != nil {
			t.Fatal(err)
		}
		publish(t, js, "weir.jobs.batch.default", weirtest.JobOf(hello()))
		want(t, "the empty one", next(t, results).Status, jobs.Failed)
		want(t, "the one behind it", next(t, results).Status, jobs.Completed)
	}
}

func TestStrayRepliesHarmNothing(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "")
	nc := w.Connect()
	js := jetStream(t, nc)
	w.Submit(hello(), `"id":"a"`)
	for _, subject := range []string{"weir.store.results.default.a", "weir.store.attempts.1", "weir.store.queue.x"} {
		if err := nc.PublishRequest("weir.jobs.batch.default", subject, []byte("{}")); err != nil {
			t.Fatal(err)
		}
	}
	weirtest.Eventually(t, "the strays are stored", func() bool { return stored(t, js, "WEIR_ATTEMPTS") == 1 && stored(t, js, jobs.ResultsStream) == 4 })
	w.Stop(0)
	w.Worker()
	job := w.Dispatcher().Await("a")
	want(t, "status", job.Status, jobs.Completed)
}

func TestRefusalAndJobWithOneIDEachGetAResult(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, "")
	js := jetStream(t, w.Connect())
	const pairs = 200
	for i := range pairs {
		id := fmt.Sprintf(`"id":"j%d"`, i)
		publish(t, js, "weir.jobs.batch.default", weirtest.JobOf(hello(), id))
		publish(t, js, "weir.jobs.standard.default", weirtest.JobOf("1", id))
	}
	weirtest.Eventually(t, "all have results and none is left", func() bool {
		return stored(t, js, jobs.ResultsStream) == 2*pairs && stored(t, js, "WEIR_QUEUE") == 0
	})
}

func TestRequestAndReply(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "")
	nc := w.Connect()
	ask := func(subject, body string) gjson.Result {
		reply, err := nc.Request("weir.api."+subject, []byte(body), weirtest.Patience)
		if err != nil {
			t.Fatal(err)
		}
		return gjson.ParseBytes(reply.Data)
	}
	want(t, "submit", ask("default.submit", weirtest.JobOf(hello(), `"id":"a"`)).Get("wait.position").Int(), 1)
	want(t, "get", ask("default.get", `{"id":"a"}`).Get("wait.blocked").Str, "no_workers")
	want(t, "wait", ask("default.wait", `{"model":"chat","tokens":100}`).Get("position").Int(), 2)
	want(t, "usage", ask("default.usage", "").Get("tenant").Str, "default")
	want(t, "cancel", ask("default.cancel", `{"id":"a"}`).Get("status").Str, "cancelled")
	want(t, "wildcard id", ask("default.get", `{"id":"*"}`).Get("error.code").Str, "not_found")
	want(t, "bare id", strings.Contains(ask("default.get", "a").Get("error.message").Str, `{"id"`), true)
	want(t, "unknown verb", ask("default.list", "").Get("error.code").Str, "not_found")
	want(t, "unknown tenant", ask("stranger.get", `{"id":"a"}`).Get("error.code").Str, "forbidden")
}
