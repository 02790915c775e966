package status_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func inspect(t *testing.T, p *weirtest.Process, id string) status.Job {
	t.Helper()
	return admin[status.Job](t, p, http.MethodGet, "/jobs/acme/"+id, http.StatusOK)
}

func outcomes(job status.Job) string {
	var all []string
	for _, a := range job.Timeline {
		all = append(all, fmt.Sprint(a.Number, " ", a.Outcome))
	}
	return strings.Join(all, ", ")
}

func stored(t *testing.T, p *weirtest.Process, stream string) func() jetstream.StreamState {
	js, _ := jetstream.New(p.Connect())
	return func() jetstream.StreamState {
		s, err := js.Stream(t.Context(), stream)
		if err != nil {
			t.Fatal(err)
		}
		return s.CachedInfo().State
	}
}

func TestATimelineOutlastsItsLeaderAndStaysPrivate(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{Limits: sim.Limits{RPM: 1000}})
	provider.Inject(sim.Fault{Kind: sim.RateLimit, Calls: 1, RetryAfter: 50 * time.Millisecond, Hint: sim.HintMillis}, sim.Fault{Kind: sim.ServerError, Calls: 1}, sim.Fault{Kind: sim.Silence, Calls: 1})
	fleet := weirtest.NewFleet(t, provider.Config("")+twoTenants+"retry: {base: 10ms}\n")
	first, worker := fleet.Dispatcher(), fleet.Worker()
	results, _ := fleet.Connect().SubscribeSync(jobs.ResultSubject("acme", "a"))
	first.As("acme-secret").Submit(hello(), `"id":"a"`)
	is := func(p *weirtest.Process, expected string) {
		weirtest.Eventually(t, expected, func() bool { return outcomes(inspect(t, p, "a")) == expected })
	}
	is(first, "1 rate_limited, 2 server_error, 3 running")
	began := inspect(t, first, "a").Timeline[2].StartedAt
	first.Stop(0)
	second := fleet.Dispatcher()
	is(second, "1 rate_limited, 2 server_error, 3 running")
	want(t, "its start", inspect(t, second, "a").Timeline[2].StartedAt, began)
	worker.Stop(0)
	is(second, "1 rate_limited, 2 server_error, 3 interrupted")
	second.Stop(0)
	third := fleet.Dispatcher()
	is(third, "1 rate_limited, 2 server_error, 3 interrupted")
	fleet.Worker()
	is(third, "1 rate_limited, 2 server_error, 3 interrupted, 4 succeeded")

	job := inspect(t, third, "a")
	refused, served := job.Timeline[0], job.Timeline[3]
	want(t, "the 429", fmt.Sprint(refused.Status, refused.RetryAfter, refused.Error != ""), "429 50 true")
	want(t, "the success", fmt.Sprint(job.Route, " ", served.Model, " ", served.Account, " ", served.Limits[0].Limit, served.Worker != refused.Worker), "chat chat default 1000 true")
	want(t, "response", len(job.Response), 0)
	msg, err := results.NextMsg(weirtest.Patience)
	if err != nil {
		t.Fatal(err)
	}
	seen := string(msg.Data) + third.As("acme-secret").Do(http.MethodGet, "/v1/jobs/a", "").Body
	for _, values := range msg.Header {
		decoded, _ := base64.RawStdEncoding.DecodeString(values[0])
		seen += values[0] + string(decoded)
	}
	want(t, "the tenant can read the timeline", strings.Contains(seen, served.Worker), false)
}

func TestRetryMakesOneNewJobFromARequestThatOutlivesTheSweep(t *testing.T) {
	t.Parallel()
	for name, prompt := range map[string]string{"small": "Hello", "larger than a message": strings.Repeat("word ", 300_000)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := weirtest.NewProvider(t, sim.Config{})
			provider.Inject(sim.Fault{Kind: sim.BadRequest, Calls: 1})
			p := weirtest.Serve(t, provider.Config("")+twoTenants)
			acme, queue, kept := p.As("acme-secret"), stored(t, p, "WEIR_QUEUE"), stored(t, p, "WEIR_UNANSWERED")
			acme.Await(acme.Submit(weirtest.Chat("chat", prompt), `"id":"a","priority":"batch","metadata":{"k":"v"}`).ID)
			weirtest.Eventually(t, "it is swept", func() bool { return queue().Msgs == 0 })
			failed := inspect(t, p, "a")
			want(t, "the failed job", fmt.Sprint(outcomes(failed), " ", failed.Retryable, failed.RetryID), "1 bad_request true")

			retry := admin[status.Job](t, p, http.MethodPost, "/jobs/acme/a/retry", http.StatusCreated)
			want(t, "the second press", admin[status.Job](t, p, http.MethodPost, "/jobs/acme/a/retry", http.StatusOK).ID, retry.ID)
			done := acme.Await(retry.ID)
			want(t, "the retry", fmt.Sprintln(done.Status, done.Priority, done.Metadata), "completed batch map[k:v]\n")
			want(t, "retry_id", inspect(t, p, "a").RetryID, retry.ID)
			want(t, "calls", until(t, p, "both are counted", func(s *status.Snapshot) bool { return s.Tenants[0].Recent.OutputTokens > 0 }).Tenants[0].Recent.Calls, 2)
			admin[struct{}](t, p, http.MethodPost, "/jobs/acme/"+retry.ID+"/retry", http.StatusConflict)

			acme.Do(http.MethodDelete, "/v1/jobs/a", "")
			want(t, "messages kept after erasure", kept().Msgs, 0)
			admin[struct{}](t, p, http.MethodPost, "/jobs/acme/a/retry", http.StatusNotFound)
		})
	}
}

func TestKeptRequestsGiveWayToNewJobs(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{})
	provider.Inject(sim.Fault{Kind: sim.BadRequest})
	p := weirtest.Serve(t, provider.Config("")+twoTenants+"queue: {max_bytes: 500000}\n")
	acme, kept := p.As("acme-secret"), stored(t, p, "WEIR_UNANSWERED")
	for i := range 10 {
		acme.Await(acme.Submit(weirtest.Chat("chat", strings.Repeat("word ", 20_000)), fmt.Sprintf(`"id":"j%d"`, i)).ID)
	}
	weirtest.Eventually(t, "they fit", func() bool { return kept().Bytes <= 500_000 })
	want(t, "the newest is retryable", inspect(t, p, "j9").Retryable, true)
	want(t, "the oldest is", inspect(t, p, "j0").Retryable, false)
	admin[struct{}](t, p, http.MethodPost, "/jobs/acme/j0/retry", http.StatusConflict)
	want(t, "listed", len(admin[status.JobPage](t, p, http.MethodGet, "/jobs?status=failed", http.StatusOK).Data), 10)
}

func TestListsGoAcrossTenantsInOrder(t *testing.T) {
	t.Parallel()
	fleet := weirtest.NewFleet(t, weirtest.NewProvider(t, sim.Config{}).Config("")+twoTenants)
	p := fleet.Dispatcher()
	list := func(query string) string {
		var ids []string
		for page := (status.JobPage{HasMore: true}); page.HasMore; {
			page = admin[status.JobPage](t, p, http.MethodGet, "/jobs?limit=2&"+query+"&after="+page.Next, http.StatusOK)
			for _, job := range page.Data {
				ids = append(ids, job.ID)
			}
		}
		return strings.Join(ids, " ")
	}
	tenantOf := map[byte]string{'a': "acme", 'b': "beta"}
	for _, id := range strings.Fields("a1 b1 a2 b2 a3 b3 a4") {
		p.As(tenantOf[id[0]]+"-secret").Submit(hello(), `"id":"`+id+`"`)
	}
	for _, id := range strings.Fields("a2 b3 a1") {
		want(t, "status", admin[status.Job](t, p, http.MethodPost, "/jobs/"+tenantOf[id[0]]+"/"+id+"/cancel", http.StatusOK).Status, jobs.Cancelled)
	}
	want(t, "all", list(""), "b1 b2 a3 a4 a1 b3 a2")
	want(t, "queued", list("status=queued"), "b1 b2 a3 a4")
	want(t, "acme's", list("tenant=acme"), "a3 a4 a1 a2")
	want(t, "cancelled", list("status=cancelled"), "a1 b3 a2")
	want(t, "beta's cancelled", list("status=cancelled&tenant=beta"), "b3")
	want(t, "failed and running", list("status=failed")+list("status=in_progress"), "")
	fleet.Worker()
	weirtest.Eventually(t, "the rest complete", func() bool {
		return slices.Equal(slices.Sorted(slices.Values(strings.Fields(list("status=completed")))), strings.Fields("a3 a4 b1 b2"))
	})
	for _, query := range []string{"status=done", "limit=0", "after=a1", "tenant=a.b", "tenant=*"} {
		admin[struct{}](t, p, http.MethodGet, "/jobs?"+query, http.StatusBadRequest)
	}
	admin[struct{}](t, p, http.MethodGet, "/jobs/*/a1", http.StatusNotFound)
	admin[struct{}](t, p, http.MethodPost, "/jobs/beta/a3/cancel", http.StatusNotFound)
}
