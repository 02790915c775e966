package tenants_test

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// firstEventID is the id of the first output of a job that is streaming.
func firstEventID(t *testing.T, c weirtest.Client, job string) string {
	ctx, cancel := context.WithTimeout(t.Context(), weirtest.Patience)
	defer cancel()
	response, err := c.Open(ctx, http.MethodGet, "/v1/jobs/"+job+"/events", "")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
			return id
		}
	}
	t.Fatal("the job gave no output")
	return ""
}

func TestAnotherTenantsIDsTellNothing(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{})
	w := weirtest.Serve(t, provider.Config(priced)+`
admin_key: operator
plans: {free: {limits: {rpd: 50}, session: {limits: {tokens: 100000}}}}
tenants: {a: {key: a, users: {default_plan: free}}, b: {key: b, users: {default_plan: free}}}
`)
	a, b, nc := w.As("a"), w.As("b"), w.Connect()
	const secret = `"metadata":{"note":"secret"}`
	a.Await(a.Submit(hello(), `"id":"ended"`, `"user":"ann"`, secret).ID)
	want(t, "a's call", outcome(call(a, "Idempotency-Key", "k")), "200")
	provider.Inject(sim.Fault{Kind: sim.Stall, Calls: 1})
	a.Submit(weirtest.Chat("chat", "Hi", `"stream":true`), `"id":"running"`, secret)
	weirtest.Eventually(t, "a's job runs", func() bool { return provider.Stats().Calls == 3 })
	operate(t, w, "POST", "/a/suspend", `{"user":"held"}`)
	eventID := firstEventID(t, a, "running")
	cursor := get(a, "/v1/jobs?limit=1").Get("next").String()

	probes := func(id string) (answers []string) {
		for _, p := range [][]string{
			{"GET", "/v1/jobs/ID"}, {"GET", "/v1/jobs/ID?wait=30"}, {"GET", "/v1/jobs/ID/response"}, {"GET", "/v1/jobs/ID/events"},
			{"GET", "/v1/jobs/ID/events", "Last-Event-ID", eventID}, {"POST", "/v1/jobs/ID/cancel"}, {"DELETE", "/v1/jobs/ID"},
			{"GET", "/v1/jobs?after=ID"}, {"GET", "/v1/jobs/a.ID"}, {"GET", "/v1/jobs/ID?tenant=a"},
		} {
			r := b.Do(p[0], strings.Replace(p[1], "ID", id, 1), "", p[2:]...)
			want(t, p[0]+" "+p[1]+" for "+id, outcome(r), "404 not_found")
			answers = append(answers, r.Body)
		}
		for _, verb := range []string{"get", "cancel"} {
			answers = append(answers, request(t, nc, "weir.api.b."+verb, `{"id":"`+id+`"}`).Raw)
		}
		return answers
	}
	unknown := strings.Join(probes("unknown"), "\n")
	for _, id := range []string{"ended", "running"} {
		want(t, "the answers for "+id, strings.Join(probes(id), "\n"), strings.ReplaceAll(unknown, "unknown", id))
	}
	for _, wild := range []string{"*", "%3E"} {
		want(t, "a wildcard", outcome(get(b, "/v1/jobs/"+wild)), "404 not_found")
	}
	for _, query := range []string{"", "?after=" + cursor, "?after=q.0", "?after=e.0", "?status=in_progress", "?status=completed"} {
		want(t, "the list "+query, get(b, "/v1/jobs"+query).Get("data").Raw, "[]")
	}
	want(t, "a's user's usage", requestsToday(b, "?user=ann"), 0)
	want(t, "the same over NATS", request(t, nc, "weir.api.b.usage", `{"user":"ann"}`).Get("quotas.0.used").Raw, "0")
	want(t, "a's user's suspension", get(b, "/v1/usage?user=held").Get("suspended").Exists(), false)
	for _, verb := range []string{"usage", "wait", "get", "cancel", "submit"} {
		want(t, verb+" naming a", request(t, nc, "weir.api.b."+verb, `{"tenant":"a"}`).Get("error.code").String(), "invalid_request")
	}
	for _, p := range [][2]string{{"GET", ""}, {"POST", ""}, {"GET", "/a"}, {"PATCH", "/b"}, {"DELETE", "/a"}, {"POST", "/a/rotate"}, {"POST", "/a/suspend"}, {"POST", "/b/resume"}} {
		want(t, "the admin API", outcome(b.Do(p[0], "/admin/v1/tenants"+p[1], "")), "401 invalid_api_key")
	}

	// The same ids are b's to use, for work of its own.
	want(t, "a's idempotency key", outcome(b.Do("POST", "/v1/chat/completions", weirtest.Chat("chat", "Other"), "Idempotency-Key", "k")), "200")
	b.Submit(weirtest.Chat("chat", "Other"), `"id":"running"`)
	want(t, "over NATS", request(t, nc, "weir.api.b.submit", weirtest.JobOf(hello(), `"id":"ended"`)).Get("tenant").String(), "b")
	for _, id := range []string{"running", "ended"} {
		want(t, "b's own "+id, ending(b.Await(id)), "completed")
		if r := b.Do("GET", "/v1/jobs/"+id+"/events", "", "Last-Event-ID", eventID); strings.Contains(r.Body, "secret") || strings.Contains(r.Body, "id: "+eventID[:strings.LastIndex(eventID, ".")]) {
			t.Errorf("a's event id showed b this: %s", r.Body)
		}
	}
	want(t, "provider calls", provider.Stats().Calls, 6)
	want(t, "a's jobs", get(a, "/v1/jobs").Get("data.#.status").Raw, `["in_progress","completed"]`)
}

func TestAUserWhoseCallsKeepFailingIsSuspendedAlone(t *testing.T) {
	t.Parallel()
	w, provider := serve(t, `
admin_key: operator
plans: {free: {suspend_on_abuse: 10m}}
tenants: {app: {key: app, plan: free, users: {default_plan: free}}, lax: {key: lax}}
`)
	app, lax := w.As("app"), w.As("lax")
	ofApp, ofLax := subscribe(t, w, "weir.tenants.app.abuse.flagged"), subscribe(t, w, "weir.tenants.lax.abuse.flagged")
	provider.Inject(sim.Fault{Kind: sim.BadRequest})
	for range 50 {
		want(t, "a user's bad call", call(app, "Weir-User", "mal").Status, http.StatusBadRequest)
		want(t, "a tenant's", call(lax).Status, http.StatusBadRequest)
	}
	provider.ClearFaults()
	flags := next(t, ofApp).Get("data.[user,signal,suspended_for]").Raw + next(t, ofApp).Get("data.[user,signal,suspended_for]").Raw
	mentions(t, flags, `["mal","failures","10m0s"]`, `["failures"]`)
	want(t, "a tenant that is only flagged", next(t, ofLax).Get("[type,data.signal]").Raw, `["abuse.flagged","failures"]`)
	want(t, "the user", outcome(call(app, "Weir-User", "mal")), "403 suspended user")
	want(t, "another user", outcome(call(app, "Weir-User", "ann")), "200")
	want(t, "the flagged tenant", outcome(call(lax)), "200")
	operate(t, w, "POST", "/app/resume", `{"user":"mal"}`)
	want(t, "the user, resumed", outcome(call(app, "Weir-User", "mal")), "200")
}

func TestBadKeysAreSlowedAndGoodOnesAreNot(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, twoTenants)
	for range 10 {
		want(t, "an early mistake is slowed", strings.Contains(call(w.As("wrong")).Body, "slowed"), false)
	}
	began := time.Now()
	mentions(t, call(w.As("wrong")).Body, "invalid_api_key", "slowed")
	if took := time.Since(began); took < 100*time.Millisecond {
		t.Errorf("it was answered in %v", took)
	}
	want(t, "a good key", outcome(call(w.As("a"))), "200")
	want(t, "a new key", outcome(call(w.As(create(t, w, `{"name":"acme"}`)))), "200")
}
