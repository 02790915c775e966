package tenants_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// fill makes calls until one is refused, and gives how many were answered and that refusal.
func fill(t *testing.T, c weirtest.Client, headers ...string) (int, weirtest.Response) {
	t.Helper()
	for n := range 200 {
		if r := call(c, headers...); r.Status != http.StatusOK {
			return n, r
		}
	}
	t.Fatal("no call was refused")
	return 0, weirtest.Response{}
}

func TestLayersAndPlans(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, `
limits: {rpd: 30}
routes: {premium: {models: [chat]}}
plans:
  free: {limits: {rpd: 2}, routes: [chat], max_priority: standard, upgrade: Go Pro.}
  pro: {limits: {rpd: 4}}
  agent: {session: {limits: {tokens: 80}}}
  strict: {limits: {rpm: 1}, on_limit: reject}
  patient: {limits: {rps: 2}}
tenants:
  app: {key: app, limits: {rpd: 9}, users: {default_plan: free, plans: [pro]}}
  agent: {key: agent, plan: agent}
  strict: {key: strict, plan: strict}
  patient: {key: patient, plan: patient}
  open: {key: open}
`)
	app := w.As("app")
	n, r := fill(t, app, "Weir-User", "ann")
	want(t, "a free user", fmt.Sprint(n, " ", outcome(r)), "2 429 quota_exceeded user")
	want(t, "its figures", r.Get("error.[meter,limit,remaining]").Raw, `["rpd",2,0]`)
	want(t, "its reset", r.Get("error.reset_after_ms").Int() > 0 && r.Header.Get("Retry-After") != "", true)
	mentions(t, r.Body, "2 used", "Go Pro.")
	n, _ = fill(t, app, "Weir-User", "ann", "Weir-Plan", "pro")
	want(t, "what an upgrade adds", n, 2)
	want(t, "her usage", requestsToday(app, "?user=ann&plan=pro"), 4)
	want(t, "an unseen user's", get(app, "/v1/usage?user=zed").Get("[plan,quotas.0.remaining]").Raw, `["free",2]`)
	want(t, "usage over NATS", request(t, w.Connect(), "weir.api.app.usage", `{"user":"ann"}`).Get("quotas.0.used").Int(), 4)

	want(t, "a plan not listed", outcome(call(app, "Weir-User", "bob", "Weir-Plan", "agent")), "403 forbidden")
	r = app.Do("POST", "/v1/chat/completions", weirtest.Chat("premium", "Hi", `"user":"bob"`))
	want(t, "a route not in the plan", outcome(r), "403 forbidden")
	job := app.Await(app.Submit(hello(), `"user":"bob"`, `"priority":"interactive"`).ID)
	want(t, "a capped priority", job.Priority.String(), "standard")
	n, r = fill(t, app)
	want(t, "the tenant", fmt.Sprint(n, " ", outcome(r)), "4 429 quota_exceeded tenant")
	want(t, "a new user of a spent tenant", outcome(call(app, "Weir-User", "cy")), "429 quota_exceeded tenant")

	_, r = fill(t, w.As("agent"), "Weir-Session", "loop")
	want(t, "a session", outcome(r), "429 quota_exceeded session")
	want(t, "the next session", outcome(call(w.As("agent"), "Weir-Session", "new")), "200")

	_, r = fill(t, w.As("strict"))
	want(t, "on_limit: reject", outcome(r), "429 quota_exceeded tenant")
	want(t, "its job, which waits", submit(w.As("strict"), `"priority":"batch"`).Get("wait.limit").String(), "tenant rpm")
	for range 4 {
		want(t, "on_limit: wait", outcome(call(w.As("patient"))), "200")
	}
	_, r = fill(t, w.As("open"))
	want(t, "everything", outcome(r), "503 quota_exceeded global")
}

func TestBatchLeavesTheRestOfTheDay(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, "priorities: {batch: {max_share: 0.6}}\ntenants: {a: {key: a, limits: {rpd: 10}}}")
	n, _ := fill(t, w.As("a"), "Weir-Priority", "batch")
	want(t, "batch calls", n, 6)
	want(t, "a batch job that waits for tomorrow", submit(w.As("a"), `"priority":"batch"`, `"max_wait_seconds":200000`).Status, http.StatusAccepted)
	n, _ = fill(t, w.As("a"))
	want(t, "the others", n, 4)
}

func TestHeadersAndWarnings(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, `
limits: {rpd: 27}
plans: {free: {limits: {rpd: 5}}}
tenants: {a: {key: a, limits: {rpd: 20, rpm: 1000, tpd: 100000}}, b: {key: b, users: {default_plan: free}}}
`)
	ofA, ofB, global := subscribe(t, w, "weir.tenants.a.>"), subscribe(t, w, "weir.tenants.b.>"), subscribe(t, w, "weir.system.quota.warning")
	a := w.As("a")
	job := submit(a)
	a.Await(job.Get("id").String())
	stream := a.Do("POST", "/v1/chat/completions", weirtest.Chat("chat", "Hi", `"stream":true`))
	for i, r := range []weirtest.Response{job, stream, call(a)} {
		want(t, "requests", r.Header.Get("x-ratelimit-remaining-requests")+" of "+r.Header.Get("x-ratelimit-limit-requests"), fmt.Sprint(19-i, " of 20"))
		want(t, "tokens", r.Header.Get("x-ratelimit-limit-tokens"), "100000")
		if reset, err := time.ParseDuration(r.Header.Get("x-ratelimit-reset-tokens")); err != nil || reset <= 0 {
			t.Errorf("reset = %v, %v", reset, err)
		}
	}
	_, r := fill(t, a)
	want(t, "on a refusal", r.Header.Get("x-ratelimit-remaining-requests"), "0")
	for _, threshold := range []string{"0.8", "0.95"} {
		want(t, "warning", next(t, ofA).Get("[type,data.tenant,data.scope,data.meter,data.threshold]").Raw, `["quota.warning","a","tenant","rpd",`+threshold+`]`)
	}
	_, r = fill(t, w.As("b"), "Weir-User", `a/"b`)
	want(t, "a tenant with no limits", r.Header.Get("x-ratelimit-limit-requests"), "")
	warning := next(t, ofB)
	want(t, "a user's warning", warning.Get("data.user").String(), `a/"b`)
	want(t, "it has a time", warning.Get("timestamp").Time().IsZero(), false)
	want(t, "the operator's", next(t, global).Get("data.scope").String(), "global")
}

func TestSimultaneousRequestsOvershootNoCap(t *testing.T) {
	t.Parallel()
	for meter, limit := range map[string]float64{"rpd": 100, "tpd": 3000, "usd_per_day": 3} {
		t.Run(meter, func(t *testing.T) {
			t.Parallel()
			provider := weirtest.NewProvider(t, sim.Config{Latency: sim.Latency{Base: 50 * time.Millisecond}})
			fleet := weirtest.NewFleet(t, provider.Config(priced)+fmt.Sprintf("tenants: {a: {key: a, limits: {%s: %v}}}", meter, limit))
			fronts := []*weirtest.Process{fleet.Dispatcher(), fleet.Dispatcher(), fleet.Dispatcher()}
			fleet.Worker()
			var group sync.WaitGroup
			for i := range 500 {
				group.Go(func() {
					if got := outcome(call(fronts[i%3].As("a"))); got != "200" && got != "429 quota_exceeded tenant" {
						t.Errorf("a call got %s", got)
					}
				})
			}
			group.Wait()
			stats := provider.Stats()
			tokens := float64(stats.InputTokens + stats.OutputTokens)
			if spent := map[string]float64{"rpd": float64(stats.Calls), "tpd": tokens, "usd_per_day": tokens / 1000}[meter]; spent > limit || spent < limit/2 {
				t.Errorf("the provider counted %v of a cap of %v", spent, limit)
			}
		})
	}
}

func TestSpendOutlivesRedisAndTheLeader(t *testing.T) {
	t.Parallel()
	w, provider := stalled(t, "tenants: {a: {key: a, limits: {rpd: 12}}}")
	w.Worker()
	options, _ := redis.ParseURL(w.Redis)
	client := redis.NewClient(options)
	defer client.Close()
	spendAndFlush := func() {
		for range 4 {
			want(t, "a call", outcome(call(w.As("a"))), "200")
		}
		if err := client.FlushAll(t.Context()).Err(); err != nil {
			t.Fatal(err)
		}
	}
	spendAndFlush()
	spendAndFlush()
	w.Stop(0)
	w = w.Dispatcher()
	want(t, "used", requestsToday(w.As("a"), ""), 8)
	fill(t, w.As("a"))
	want(t, "provider calls", provider.Stats().Calls, 12)
}
