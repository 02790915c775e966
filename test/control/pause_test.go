package control_test

import (
	"net/http"
	"testing"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

const twoRoutes = "models: {m: {provider: sim}}\nroutes: {chat: {models: [m], degrade: {template: {text: Busy, when: {depth: 1}}}}, other: {models: [m]}}\n" + twoTenants

func TestAPausedRouteAcceptsWorkAndStartsNone(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	p := weirtest.Serve(t, u.provider("{secret: k}")+twoRoutes)
	a := p.As("a")
	running := a.Submit(ask("chat", "slow"))
	u.awaitSlow(t)
	contains(t, weir(t, 0, "pause", "chat", "--reason", "moving house", "--server", p.URL), "route chat", "moving house")
	u.release()
	completes(t, a, running.ID, "m")

	var waiting []jobs.Job
	for range 5 {
		job := a.Submit(ask("chat", "paused"), `"priority":"interactive"`)
		if waiting = append(waiting, job); job.Wait == nil || job.Wait.Blocked != jobs.Paused || job.Wait.Reason != "route chat is paused (moving house)" {
			t.Fatalf("got %s", job.JSON())
		}
	}
	held := later(a, ask("chat", "paused"))
	awaitWaiting(t, p, 6)
	expect(t, operate(p, http.MethodGet, "/status", ""), http.StatusOK, `"pauses":[{"route":"chat"`)

	// The other route draws on the same quota, and has nothing ahead of it.
	other := a.Submit(ask("other", "free"))
	if other.Wait != nil && other.Wait.Position > 1 {
		t.Errorf("it waits behind paused work: %s", other.JSON())
	}
	completes(t, a, other.ID, "m")
	if n := u.Stats().ByTag["paused"]; n > 0 {
		t.Fatalf("%d calls were made during the pause", n)
	}

	contains(t, weir(t, 0, "resume", "chat", "--server", p.URL), "Nothing is paused")
	expect(t, held(), http.StatusOK)
	for _, job := range waiting {
		completes(t, a, job.ID, "m")
	}
	contains(t, weir(t, 1, "resume", "chat", "--server", p.URL), "is not paused")
}

func TestATenantsPauseOutlastsItsLeader(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	first := weirtest.Serve(t, u.provider("{secret: k}")+twoRoutes)
	expect(t, operate(first, http.MethodPost, "/pause", `{"tenant":"a"}`), http.StatusOK)
	job := first.As("a").Submit(ask("other", "paused"))
	first.Stop(0)

	p := first.Serve()
	expect(t, call(p.As("b"), ask("other", "free")), http.StatusOK)
	expect(t, call(p.As("a"), ask("other", "paused"), "Weir-Max-Wait", "0.2"), http.StatusServiceUnavailable, "tenant a is paused")
	if n := u.Stats().ByTag["paused"]; n > 0 {
		t.Fatalf("%d calls were made during the pause", n)
	}
	expect(t, operate(p, http.MethodPost, "/pause", `{"tenant":"a","for":"300ms"}`), http.StatusOK)
	completes(t, p.As("a"), job.ID, "m")

	for body, status := range map[string]int{`{}`: 400, `{"route":"chat","tenant":"a"}`: 400, `{"route":"chat","for":"-1s"}`: 400, `{"route":"nope"}`: 404, `{"tenant":"nope"}`: 404} {
		expect(t, operate(p, http.MethodPost, "/pause", body), status)
	}
	expect(t, p.As("a").Do(http.MethodPost, "/admin/v1/pause", `{"tenant":"b"}`), http.StatusUnauthorized)
}
