package tenants_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv/weirtest"
)

// flood submits jobs named prefix0, prefix1 and so on until one is refused, and gives how many were not.
func flood(t *testing.T, c weirtest.Client, prefix, tier string) (int, weirtest.Response) {
	t.Helper()
	for n := range 200 {
		if r := submit(c, fmt.Sprintf(`"id":"%s%d","priority":%q`, prefix, n, tier)); r.Status != http.StatusAccepted {
			return n, r
		}
	}
	t.Fatal("no job was refused")
	return 0, weirtest.Response{}
}

func queued(c weirtest.Client) int64 {
	return get(c, "/v1/jobs?status=queued&limit=100").Get("data.#").Int()
}

func TestOneTenantCannotFillTheQueue(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, twoTenants+"queue: {max_jobs: 20}")
	a, b := w.As("a"), w.As("b")
	n, r := flood(t, a, "j", "interactive")
	want(t, "a flood", fmt.Sprint(n, " ", outcome(r), " ", r.Header.Get("Retry-After")), "16 429 queue_full tenant 1")
	want(t, "a repeated id", submit(a, `"id":"j3"`).Status, http.StatusOK)
	results, nc := subscribe(t, w, "weir.results.>"), w.Connect()
	publish(t, nc, "weir.jobs.interactive.a", `"id":"published"`)
	want(t, "a published job", nextEnding(t, results), "published failed queue_full")
	want(t, "an id that has its result", submit(a, `"id":"published"`).Status, http.StatusOK)
	want(t, "over weir.api", request(t, nc, "weir.api.a.submit", weirtest.JobOf(hello())).Get("error.code").String(), "queue_full")

	want(t, "another tenant's least urgent job", submit(b, `"priority":"batch"`).Status, http.StatusAccepted)
	want(t, "the flood again", outcome(submit(a, `"priority":"interactive"`)), "429 queue_full tenant")
	want(t, "what each has", fmt.Sprint(queued(a), queued(b)), "16 1")
}

func TestTheLowestTiersNewestWorkIsShed(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "queue: {max_jobs: 4}")
	results := subscribe(t, w, "weir.results.>")
	w.Submit(hello(), `"id":"standard"`)
	n, r := flood(t, w.Client, "b", "batch")
	want(t, "a flood", fmt.Sprint(n, " ", outcome(r)), "3 503 queue_full global")
	w.Submit(hello(), `"priority":"interactive"`)
	want(t, "first", nextEnding(t, results), "b2 failed shed")
	publish(t, w.Connect(), "weir.jobs.interactive.default")
	want(t, "second, for a published job", nextEnding(t, results), "b1 failed shed")
	w.Submit(hello(), `"id":"newer"`)
	want(t, "third", nextEnding(t, results), "b0 failed shed")
	want(t, "its own tier", outcome(submit(w.Client)), "503 queue_full global")
	w.Submit(hello(), `"priority":"interactive"`)
	want(t, "fourth", nextEnding(t, results), "newer failed shed")
	w.Worker()
	want(t, "the oldest", ending(w.Await("standard")), "completed")
}

func TestUrgentWorkTakesRoomFromTheLargestBatch(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, twoTenants+"queue: {max_jobs: 20}")
	flood(t, w.As("a"), "j", "batch")
	n, _ := flood(t, w.As("b"), "j", "standard")
	if n < 8 {
		t.Errorf("only %d urgent jobs got in", n)
	}
	want(t, "the newest batch job", ending(w.As("a").Await("j15")), "failed shed")
	want(t, "the oldest", get(w.As("a"), "/v1/jobs/j0").Get("status").String(), "queued")
}

func TestATenantsOwnBounds(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "tenants: {a: {key: a, max_queued: 2}, b: {key: b, max_queued_bytes: 10kB}}")
	n, r := flood(t, w.As("a"), "j", "standard")
	want(t, "by count", fmt.Sprint(n, " ", outcome(r)), "2 429 queue_full tenant")
	sized := func(size int, fields ...string) weirtest.Response {
		return w.As("b").Do("POST", "/v1/jobs", weirtest.JobOf(weirtest.Chat("chat", strings.Repeat("x", size)), fields...))
	}
	want(t, "batch", sized(2000, `"id":"small","priority":"batch"`).Status, http.StatusAccepted)
	want(t, "standard", sized(6000).Status, http.StatusAccepted)
	want(t, "by size", outcome(sized(6000)), "429 queue_full tenant")
	want(t, "nothing is shed in vain", queued(w.As("b")), 2)
	want(t, "one that can never fit", outcome(sized(11000)), "413 request_too_large")
	want(t, "one that fits in the batch job's place", sized(3000).Status, http.StatusAccepted)
	want(t, "that job", ending(w.As("b").Await("small")), "failed shed")
}

func TestLiveCallsAreBounded(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, twoTenants+"queue: {max_calls: 5, max_call_bytes: 100kB}")
	want(t, "by size", outcome(w.As("a").Do("POST", "/v1/chat/completions", weirtest.Chat("chat", strings.Repeat("x", 100_000)))), "413 request_too_large")
	outcomes := make(chan string)
	start := func(key, tier string) {
		go func() { outcomes <- key + " " + outcome(call(w.As(key), "Weir-Priority", tier)) }()
	}
	for range 5 {
		start("a", "batch")
	}
	want(t, "the call past a's share", <-outcomes, "a 429 queue_full tenant")
	start("b", "interactive")
	start("b", "interactive")
	want(t, "the call that makes room", <-outcomes, "a 503 shed")
	w.Worker()
	for range 5 {
		mentions(t, <-outcomes, " 200")
	}
}

func TestOneTenantsResultsDoNotLockOthersOut(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, twoTenants+"queue: {max_results: 20}")
	results, nc := subscribe(t, w, "weir.results.>"), w.Connect()
	// Each gets a result, whether it is run or refused.
	for range 30 {
		publish(t, nc, "weir.jobs.standard.a")
		publish(t, nc, "weir.jobs.standard.nobody")
		next(t, results)
		next(t, results)
	}
	weirtest.Eventually(t, "another tenant's job is accepted", func() bool { return submit(w.As("b")).Status == http.StatusAccepted })
	r := submit(w.As("a"))
	want(t, "its own", r.Get("error.code").String(), "queue_full")
	mentions(t, r.Body, "queue.max_results", "erase")
	for _, id := range get(w.As("a"), "/v1/jobs?limit=100").Get("data.#.id").Array() {
		w.As("a").Do("DELETE", "/v1/jobs/"+id.Str, "")
	}
	weirtest.Eventually(t, "erasing gives it room", func() bool { return submit(w.As("a")).Status == http.StatusAccepted })
}

func TestBatchResultsLeaveRoomForOtherTiers(t *testing.T) {
	t.Parallel()
	w, _ := stalled(t, "queue: {max_results: 20}")
	n, _ := flood(t, w.Client, "j", "batch")
	want(t, "batch jobs", n, 18)
	want(t, "a standard job", submit(w.Client).Status, http.StatusAccepted)
}
