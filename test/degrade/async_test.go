package degrade_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func TestACallThatWouldWaitBecomesAJobThatOutlivesTheProcess(t *testing.T) {
	r := setup{big: "limits: {rpm: 1}", steps: template}.start(t)
	hook := receivers.NewEndpoint(t, nil)
	r.want(r.call(hello(), "Weir-Webhook", hook.URL), "big")

	headers := []string{"Weir-Webhook", hook.URL, "Weir-Max-Wait", "1", "Idempotency-Key", "k"}
	got := r.call(hello(streamed), headers...)
	job := r.Job(got, http.StatusAccepted)
	if job.Wait == nil || job.Wait.ExpectedSeconds < 10 || got.Header.Get("Location") != "/v1/jobs/"+job.ID || len(got.Header.Get("Retry-After")) != 2 {
		t.Fatalf("got %v %s", got.Header, got.Body)
	}
	if again := r.Job(r.call(hello(streamed), headers...), http.StatusAccepted); again.ID != job.ID {
		t.Errorf("one key made jobs %s and %s", job.ID, again.ID)
	}
	r.Stop(0)
	r.YAML = setup{steps: template}.yaml(r.provider)
	r.Serve()
	if data := hook.Await(1)[0].Get("data"); data.Get("id").Str != job.ID || data.Get("served_by.model").Str != "big" || data.Get("response.choices.0.message.content").Str == "" {
		t.Errorf("the webhook got %s", data.Raw)
	}
}

func TestACallKeepsItsPlaceAsAJob(t *testing.T) {
	r := setup{big: oneAtATime}.start(t)
	r.want(r.call(hello()), "big") // so that calls are expected to be quick
	release := r.occupy()
	answer := make(chan weirtest.Response)
	go func() { answer <- r.call(weirtest.Chat("chat", "Early"), "Prefer", "Respond-Async, wait=3") }()
	weirtest.Eventually(t, "the call is queued", func() bool {
		return r.Do(http.MethodGet, "/v1/wait?model=chat&priority=batch", "").Get("position").Int() == 2
	})
	late := r.Submit(weirtest.Chat("chat", "Late"), `"priority":"interactive"`)
	got := <-answer
	early := r.Job(got, http.StatusAccepted)
	if early.Wait == nil || early.Wait.Position != 1 || got.Header.Get("Preference-Applied") != "respond-async" {
		t.Errorf("got %v %s", got.Header, got.Body)
	}
	release()
	r.Await(late.ID)
	if sent := r.provider.Requests(); r.Await(early.ID).Status != jobs.Completed || len(sent) != 4 || !strings.Contains(sent[2].Body, "Early") {
		t.Errorf("the provider got %v", sent)
	}
}

func TestABrokenStreamIsRunAgainAsAJob(t *testing.T) {
	r := setup{steps: template}.start(t)
	hook := receivers.NewEndpoint(t, nil)
	lastEvent := func(headers ...string) gjson.Result {
		r.provider.Inject(sim.Fault{Kind: sim.Cut, Calls: 1})
		events := r.call(weirtest.Chat("chat", sim.Prompt(20, 200), streamed), headers...).Events()
		return gjson.Get(events[len(events)-1].Data, "error")
	}
	if e := lastEvent(); e.Get("code").Str != "stream_interrupted" || e.Get("job_id").Exists() {
		t.Errorf("a caller that made no offer got %s", e.Raw)
	}
	e := lastEvent("Weir-Webhook", hook.URL)
	if data := hook.Await(1)[0].Get("data"); e.Get("code").Str != "stream_interrupted" || data.Get("id").Str != e.Get("job_id").Str ||
		data.Get("response.usage.completion_tokens").Int() != 200 {
		t.Errorf("the stream ended in %s, and the webhook got %.500s", e.Raw, data.Raw)
	}
}

func TestAStreamThatHasItsStatusNamesItsJob(t *testing.T) {
	r := setup{big: oneAtATime, steps: "async: {when: {wait: 7s}}"}.start(t)
	r.want(r.call(hello()), "big")
	release := r.occupy()
	got := r.call(hello(streamed), "Prefer", "respond-async")
	release()
	id := got.Get("id").Str // if the first comment came too late for a 200
	if events := got.Events(); got.Status == http.StatusOK {
		id = gjson.Get(events[len(events)-1].Data, "error.job_id").Str
	}
	if job := r.Await(id); job.Status != jobs.Completed {
		t.Errorf("got %s, and then %s", got.Body, job.JSON())
	}
}

func TestAFullQueueOfJobsLeavesTheTemplate(t *testing.T) {
	r := setup{big: "limits: {rpm: 1}", steps: template, more: "queue: {max_jobs: 1}"}.start(t)
	r.want(r.call(hello()), "big")
	r.Job(r.call(hello(), "Prefer", "respond-async"), http.StatusAccepted)
	r.want(r.call(hello(), "Prefer", "respond-async"), "weir-template", "template")
	r.wantError(r.call(hello(), "Prefer", "respond-async", "Weir-Degrade", "none"), http.StatusServiceUnavailable, "queue_full")
	r.wantError(r.call(hello(), "Weir-Webhook", "not a URL"), http.StatusBadRequest, "webhook")
}
