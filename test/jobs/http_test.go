package jobs_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

func TestJobRunsToItsResult(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{Record: 1})
	w := weirtest.Serve(t, provider.Config("upstream: gpt-x, price: {input: 1000, output: 2000}"))

	r := w.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(weirtest.Chat("chat", sim.Prompt(100, 10), `"user":"<b>"`),
		`"id":"order-1"`, `"priority":"Batch"`, `"metadata":{"note":"a\nb <c>"}`))
	accepted := w.Job(r, http.StatusAccepted)
	want(t, "Location", r.Header.Get("Location"), "/v1/jobs/order-1")
	want(t, "status", accepted.Status, jobs.Queued)
	want(t, "has a wait", accepted.Wait != nil, true)

	job := w.Await("order-1")
	want(t, "status", job.Status, jobs.Completed)
	want(t, "priority", job.Priority, priority.Batch)
	want(t, "metadata", job.Metadata["note"], "a\nb <c>")
	want(t, "served by", job.ServedBy, jobs.ServedBy{Provider: "sim", Model: "chat"})
	want(t, "attempts", job.Attempts, 1)
	want(t, "cost", job.CostUSD, 0.12)
	want(t, "output tokens", gjson.GetBytes(job.Response, "usage.completion_tokens").Int(), 10)
	want(t, "times in order", job.CreatedAt <= job.StartedAt && job.StartedAt <= job.FinishedAt, true)
	want(t, "model sent", provider.Requests()[0].Model, "gpt-x")
	want(t, "field passed on", gjson.Get(provider.Requests()[0].Body, "user").Str, "<b>")
	want(t, "response alone", w.Do(http.MethodGet, "/v1/jobs/order-1/response", "").Body, string(job.Response))
}

func TestSubmissionCanWaitForItsResult(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, "")
	embed := weirtest.JobOf(`{"model":"chat","input":["a","b"]}`, `"endpoint":"/v1/embeddings"`)
	job := w.Job(w.Do(http.MethodPost, "/v1/jobs?wait=60", embed), http.StatusAccepted)
	want(t, "status", job.Status, jobs.Completed)
	want(t, "vectors", gjson.GetBytes(job.Response, "data.#").Int(), 2)
}

func TestHeadersApplyToJobsToo(t *testing.T) {
	t.Parallel()
	w, provider := serve(t, "")
	for _, status := range []int{http.StatusAccepted, http.StatusOK} {
		r := w.Do(http.MethodPost, "/v1/jobs?wait=60", weirtest.JobOf(hello()), "Idempotency-Key", "k.1", "Weir-Priority", "batch", "Weir-Session", "caf\xe9")
		job := w.Job(r, status)
		want(t, "job", fmt.Sprint(job.Priority, " ", job.Status), "batch completed")
	}
	want(t, "provider calls", provider.Stats().Calls, 1)
}

func TestNoWaitIsQuotedForWhatCanNeverStart(t *testing.T) {
	t.Parallel()
	w := weirtest.Serve(t, weirtest.NewProvider(t, sim.Config{}).Config("limits: {tpm: 10000}"))
	want(t, "what fits", w.Do(http.MethodGet, "/v1/wait?model=chat&tokens=100", "").Status, http.StatusOK)
	want(t, "what does not", w.Do(http.MethodGet, "/v1/wait?model=chat&tokens=99000", "").Get("error.code").Str, "request_exceeds_limit")
}

func TestModelThatAKeyMayNotUseShutsOutNoOther(t *testing.T) {
	t.Parallel()
	w, provider := serve(t, "")
	provider.Inject(sim.Fault{Kind: sim.Forbidden, Calls: 1, Message: "Project p does not have access to model `chat`"})
	want(t, "the refused job", w.Await(w.Submit(hello()).ID).Status, jobs.Failed)
	want(t, "the next call", w.Do(http.MethodPost, "/v1/chat/completions", hello()).Status, http.StatusOK)
}

func TestRepeatedIDRunsOnce(t *testing.T) {
	t.Parallel()
	w, provider := stalled(t, "")
	submit := func(request string) int {
		return w.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(request, `"id":"same"`)).Status
	}
	statuses := make([]int, 50)
	var wg sync.WaitGroup
	for i := range statuses {
		wg.Go(func() { statuses[i] = submit(hello()) })
	}
	wg.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	want(t, "answers", fmt.Sprint(counts), "map[200:49 202:1]")
	want(t, "another request, queued", submit(tagged("x")), http.StatusConflict)

	w.Worker()
	want(t, "status", w.Await("same").Status, jobs.Completed)
	want(t, "same request, spaced out", submit(strings.ReplaceAll(hello(), `":`, "\" :\r\n ")), http.StatusOK)
	want(t, "another request, ended", submit(tagged("x")), http.StatusConflict)
	want(t, "provider calls", provider.Stats().Calls, 1)
}

func TestBadSubmissionsNameTheirCause(t *testing.T) {
	t.Parallel()
	w, provider := serve(t, "")
	for name, c := range map[string]struct {
		body   string
		status int
		says   string
	}{
		"empty":          {"", 400, "empty"},
		"not JSON":       {"hello", 400, "cannot be read"},
		"an array":       {"[]", 400, "JSON object"},
		"two jobs":       {weirtest.JobOf(hello()) + weirtest.JobOf(hello()), 400, "one job at a time"},
		"bare request":   {hello(), 400, `goes inside "request"`},
		"no request":     {`{"id":"a"}`, 400, `needs one "request"`},
		"two requests":   {weirtest.JobOf(hello(), `"request":{}`), 400, `needs one "request"`},
		"broken request": {weirtest.JobOf(`{"model":"chat","messages":[,]}`), 400, "JSON"},
		"too deep":       {weirtest.JobOf(weirtest.Chat("chat", "a", `"x":`+strings.Repeat("[", 1e6)+strings.Repeat("]", 1e6))), 400, "128"},
		"unknown model":  {weirtest.JobOf(weirtest.Chat("nope", "a")), 404, `"nope"`},
		"id with a dot":  {weirtest.JobOf(hello(), `"id":"a.>"`), 400, "letters"},
		"reserved id":    {weirtest.JobOf(hello(), `"id":"seq-1"`), 400, "reserved"},
		"priority":       {weirtest.JobOf(hello(), `"priority":"urgent"`), 400, "interactive"},
		"endpoint":       {weirtest.JobOf(hello(), `"endpoint":"/v1/images"`), 400, "/v1/embeddings"},
		"negative wait":  {weirtest.JobOf(hello(), `"max_wait_seconds":-1`), 400, "max_wait_seconds"},
		"metadata type":  {weirtest.JobOf(hello(), `"metadata":{"n":1}`), 400, "metadata"},
		"metadata size":  {weirtest.JobOf(hello(), `"metadata":{"n":"`+strings.Repeat("x", 17<<10)+`"}`), 413, "16 KiB"},
		"request size":   {weirtest.JobOf(weirtest.Chat("chat", strings.Repeat("x", 32<<20))), 413, "32 MiB"},
	} {
		r := w.Do(http.MethodPost, "/v1/jobs", c.body)
		if r.Status != c.status || !strings.Contains(r.Get("error.message").Str, c.says) || r.Get("error.type").Str == "" {
			t.Errorf("%s: got %d %.300s, want %d saying %q", name, r.Status, r.Body, c.status, c.says)
		}
	}
	want(t, "provider calls", provider.Stats().Calls, 0)
	want(t, "with a BOM and CRLF", w.Do(http.MethodPost, "/v1/jobs", "\ufeff"+weirtest.JobOf(hello())+"\r\n").Status, http.StatusAccepted)
}

func TestKeylessServerRefusesWebPages(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, "")
	r := w.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(hello()), "Origin", "https://example.com", "Sec-Fetch-Site", "cross-site")
	want(t, "cross-site post", r.Status, http.StatusForbidden)

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, w.URL+"/v1/jobs", nil)
	request.Host = "rebound.example.com"
	response, err := w.HTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	want(t, "foreign Host", response.StatusCode, http.StatusForbidden)
}

func TestCancelAndErase(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, slow(time.Hour))
	w := weirtest.Serve(t, provider.Config("limits: {concurrency: 1}"))
	w.Submit(tagged("running"), `"id":"running"`)
	weirtest.Eventually(t, "the first job runs", func() bool { return provider.Stats().InFlight == 1 })
	w.Submit(tagged("queued"), `"id":"queued"`, `"metadata":{"k":"v"}`)
	want(t, "status", w.Do(http.MethodGet, "/v1/jobs/running", "").Get("status").Str, "in_progress")
	want(t, "erasing too soon", w.Do(http.MethodDelete, "/v1/jobs/queued", "").Status, http.StatusConflict)

	for _, id := range []string{"queued", "running", "running"} {
		want(t, id, w.Job(w.Do(http.MethodPost, "/v1/jobs/"+id+"/cancel", ""), http.StatusOK).Status, jobs.Cancelled)
	}
	weirtest.Eventually(t, "the provider's call is dropped", func() bool { return provider.Stats().Cancelled == 1 })
	want(t, "calls", fmt.Sprint(provider.Stats().ByTag), "map[running:1]")

	want(t, "erased job", w.Job(w.Do(http.MethodDelete, "/v1/jobs/queued", ""), http.StatusOK).Metadata["k"], "v")
	want(t, "reading it", w.Do(http.MethodGet, "/v1/jobs/queued", "").Status, http.StatusNotFound)
	want(t, "cancelling it", w.Do(http.MethodPost, "/v1/jobs/queued/cancel", "").Status, http.StatusNotFound)
	w.Submit(tagged("again"), `"id":"queued"`)
	weirtest.Eventually(t, "its id and the slot are free", func() bool { return provider.Stats().ByTag["again"] == 1 })
}

func TestJobExpiresInTheQueue(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "")
	job := w.Await(w.Submit(hello(), `"max_wait_seconds":0.2`).ID)
	want(t, "status", job.Status, jobs.Expired)
	want(t, "names the cause", strings.Contains(job.Error.Message, string(jobs.NoWorkers)), true)
}

func TestListPagesThroughEveryJob(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "")
	var queued, cancelled []string
	for i := range 12 {
		id := w.Submit(hello(), fmt.Sprintf(`"id":"j%d"`, i), `"priority":"`+priority.Tier(i%3).String()+`"`).ID
		if i%4 == 0 {
			w.Do(http.MethodPost, "/v1/jobs/"+id+"/cancel", "")
			cancelled = append(cancelled, id)
		} else {
			queued = append(queued, id)
		}
	}
	list := func(query string) string {
		var ids []string
		for after, more := "", true; more; {
			page := w.Do(http.MethodGet, "/v1/jobs?"+query+after, "")
			for _, id := range page.Get("data.#.id").Array() {
				ids = append(ids, id.Str)
			}
			after, more = "&after="+page.Get("next").Str, page.Get("has_more").Bool()
		}
		return fmt.Sprint(ids)
	}
	for _, limit := range []string{"limit=1", "limit=3", "limit=5", "limit=100"} {
		want(t, limit, list(limit), fmt.Sprint(append(queued[:len(queued):len(queued)], cancelled...)))
	}
	want(t, "queued", list("limit=2&status=queued"), fmt.Sprint(queued))
	want(t, "cancelled", list("limit=2&status=cancelled"), fmt.Sprint(cancelled))
	want(t, "completed", list("status=completed"), "[]")
	want(t, "after an id", w.Do(http.MethodGet, "/v1/jobs?after=j10", "").Get("data.#.id").Raw, `["j11","j0","j4","j8"]`)
	want(t, "bad status", w.Do(http.MethodGet, "/v1/jobs?status=done", "").Status, http.StatusBadRequest)
}

func TestFullQueueRefusesAndDropsNothing(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "queue: {max_jobs: 5}")
	var ids []string
	for range 5 {
		ids = append(ids, w.Submit(hello()).ID)
	}
	r := w.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(hello()))
	want(t, "refusal", fmt.Sprint(r.Status, " ", r.Get("error.code"), " ", r.Header.Get("Retry-After") != ""), "503 queue_full true")
	w.Worker()
	for _, id := range ids {
		want(t, id, w.Await(id).Status, jobs.Completed)
	}
}

func TestBodiesAndResponsesLargerThanAMessage(t *testing.T) {
	t.Parallel()
	w, provider := serve(t, "")
	provider.Inject(sim.Fault{Kind: sim.HugeEvent})
	prompt := strings.Repeat("water ", 500_000)
	job := w.Await(w.Submit(weirtest.Chat("chat", prompt), `"metadata":{"k":"v"}`).ID)
	want(t, "status", job.Status, jobs.Completed)
	want(t, "prompt arrived whole", gjson.Get(provider.Requests()[0].Body, "messages.0.content").Str == prompt, true)
	want(t, "inline response", len(job.Response), 0)
	want(t, "response is whole", len(w.Do(http.MethodGet, job.ResponseURL, "").Get("choices.0.message.content").Str) >= 1<<20, true)

	js := jetStream(t, w.Connect())
	weirtest.Eventually(t, "the body is deleted", func() bool { return stored(t, js, "OBJ_WEIR_BODIES") == 0 })
	w.Do(http.MethodDelete, "/v1/jobs/"+job.ID, "")
	want(t, "responses after erasing", stored(t, js, "OBJ_WEIR_RESPONSES"), 0)
}

func TestResultsGoAfterRetention(t *testing.T) {
	t.Parallel()
	w, provider := serve(t, "retention: 1s")
	w.Do(http.MethodPost, "/v1/jobs?wait=60", weirtest.JobOf(hello(), `"id":"a"`))
	weirtest.Eventually(t, "the result is gone", func() bool { return w.Do(http.MethodGet, "/v1/jobs/a", "").Status == http.StatusNotFound })
	want(t, "jobs left in the store", stored(t, jetStream(t, w.Connect()), "WEIR_QUEUE"), 0)
	want(t, "provider calls", provider.Stats().Calls, 1)
}
