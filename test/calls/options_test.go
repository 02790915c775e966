package calls_test

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestCallBeyondItsPatienceIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	weir, provider := serve(t, sim.Config{}, "limits: {rpm: 1}", "")
	wantModel(t, call(weir, hello(), "Weir-Max-Wait", "0"), "chat")
	for name, r := range map[string]weirtest.Response{
		"Weir-Max-Wait":       call(weir, hello(), "Weir-Max-Wait", "2"),
		"a stream":            call(weir, hello(streamed), "Weir-Max-Wait", "2"),
		"the SDK's timeout":   call(weir, hello(), "X-Stainless-Timeout", "2", "Weir-Max-Wait", "600"),
		"the body":            call(weir, hello(`"weir":{"max_wait_seconds":2}`)),
		"a header, over that": call(weir, hello(`"weir":{"max_wait_seconds":600}`), "Weir-Max-Wait", "2"),
	} {
		wantError(t, r, http.StatusServiceUnavailable, "wait_too_long")
		if after, _ := strconv.Atoi(r.Header.Get("Retry-After")); after < 3 || r.Get("error.wait.limit").Str != "chat rpm" || r.Get("error.scope").Str != "model" {
			t.Errorf("%s: got %v %s", name, r.Header, r.Body)
		}
	}
	if calls := provider.Stats().Calls; calls != 1 {
		t.Errorf("the provider saw %d calls", calls)
	}
}

func TestCallWaitBoundsPatience(t *testing.T) {
	t.Parallel()
	weir, _ := serve(t, sim.Config{}, "", "queue: {call_wait: 2s}\ntenants: {acme: {key: acme-key, limits: {rpm: 1}}}")
	weir.Client = weir.As("acme-key")
	wantModel(t, call(weir, hello()), "chat")
	r := call(weir, hello(), "Weir-Max-Wait", "600")
	if wantError(t, r, http.StatusTooManyRequests, "quota_exceeded"); r.Get("error.scope").Str != "tenant" || r.Header.Get("Retry-After") == "" {
		t.Errorf("got %v %s", r.Header, r.Body)
	}
}

func TestHeldCallsGoByPriority(t *testing.T) {
	t.Parallel()
	weir, provider := serve(t, sim.Config{Record: 9, Faults: []sim.Fault{{Kind: sim.Silence, Calls: 1}}}, "", "worker: {concurrency: 1}")
	blocker := weir.Submit(hello())
	awaitInFlight(t, provider, 1)
	batch := later(weir, weirtest.Chat("chat", "[tag:batch]Hello"), "Weir-Priority", "batch")
	awaitQueued(t, weir, 1)
	standard := later(weir, weirtest.Chat("chat", "[tag:standard]Hello", `"weir":{"priority":"standard"}`))
	awaitQueued(t, weir, 2)
	urgent := later(weir, weirtest.Chat("chat", "[tag:urgent]Hello"))
	awaitQueued(t, weir, 3)
	time.Sleep(50 * time.Millisecond)
	weir.Do(http.MethodPost, "/v1/jobs/"+blocker.ID+"/cancel", "")
	for _, r := range []weirtest.Response{<-batch, <-standard, <-urgent} {
		wantModel(t, r, "chat")
		if waited, _ := strconv.Atoi(r.Header.Get("Weir-Waited-Ms")); waited < 50 || r.Header.Get("Weir-Attempts") != "1" {
			t.Errorf("got %v", r.Header)
		}
	}
	var order []string
	for _, seen := range provider.Requests()[1:] {
		if order = append(order, seen.Tag); strings.Contains(seen.Body, "weir") || seen.Header.Get("Weir-Priority") != "" {
			t.Errorf("Weir's options reached the provider: %v %s", seen.Header, seen.Body)
		}
	}
	if !slices.Equal(order, []string{"urgent", "standard", "batch"}) {
		t.Errorf("the order was %q", order)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	t.Parallel()
	weir, provider := serve(t, sim.Config{}, "", "")
	for want, r := range map[string]weirtest.Response{
		"Weir-Max-Wait":   call(weir, hello(), "Weir-Max-Wait", "soon"),
		"urgent":          call(weir, hello(), "Weir-Priority", "urgent"),
		"priorty":         call(weir, hello(`"weir":{"priorty":"batch"}`)),
		"object":          call(weir, hello(`"weir":"batch"`)),
		"Idempotency-Key": call(weir, hello(), "Idempotency-Key", strings.Repeat("k", 300)),
		"256 bytes":       call(weir, hello(), "Weir-Session", strings.Repeat("s", 300)),
	} {
		if wantError(t, r, http.StatusBadRequest, "invalid_request"); !strings.Contains(r.Get("error.message").Str, want) {
			t.Errorf("%s does not name %s", r.Body, want)
		}
	}
	wantError(t, call(weir, weirtest.Chat("other", "Hello")), http.StatusNotFound, "model_not_found")
	if calls := provider.Stats().Calls; calls != 0 {
		t.Errorf("the provider saw %d calls", calls)
	}
	wantModel(t, call(weir, "\ufeff"+weirtest.Chat("chat", `Say "weir"`, `"weir":null`), "X-Stainless-Timeout", "never"), "chat")
}

func TestUserAndPlanHeaders(t *testing.T) {
	t.Parallel()
	weir, _ := serve(t, sim.Config{}, "", `
plans: {free: {limits: {rpd: 1}, on_limit: reject, upgrade: Go Pro.}, pro: {limits: {rpd: 100}}}
tenants: {acme: {key: acme-key, users: {default_plan: free, plans: [pro]}}}`)
	wantError(t, call(weir, hello()), http.StatusUnauthorized, "invalid_api_key")
	weir.Client = weir.As("acme-key")
	wantModel(t, call(weir, hello(), "Weir-User", "ann"), "chat")
	r := call(weir, hello(`"user":"ann"`))
	if wantError(t, r, http.StatusTooManyRequests, "quota_exceeded"); r.Get("error.scope").Str != "user" || !strings.Contains(r.Body, "Go Pro.") {
		t.Errorf("got %s", r.Body)
	}
	wantModel(t, call(weir, hello(`"user":"ann"`), "Weir-User", "bob"), "chat")
	wantModel(t, call(weir, hello(), "Weir-User", "ann", "Weir-Plan", "pro"), "chat")
}

func TestHeldStreamIsToldItsWait(t *testing.T) {
	t.Parallel()
	weir, provider := serve(t, sim.Config{Faults: []sim.Fault{{Kind: sim.Silence, Calls: 1}}}, "", "worker: {concurrency: 1}")
	blocker := weir.Submit(hello())
	awaitInFlight(t, provider, 1)
	var comments []string
	var last string
	for event := range weirtest.Events(open(t, weir, http.MethodPost, chatPath, hello(streamed))) {
		if last = event.Data; event.Comment != "" {
			comments = append(comments, event.Comment)
			weir.Do(http.MethodPost, "/v1/jobs/"+blocker.ID+"/cancel", "")
		}
	}
	if len(comments) < 2 || !strings.HasPrefix(comments[0], "weir-wait expected_seconds=") ||
		!strings.HasPrefix(comments[len(comments)-1], `weir-served model="chat" attempts=1`) || last != "[DONE]" {
		t.Errorf("got the comments %q, and %q last", comments, last)
	}
}

func TestIdempotencyKeyKeepsOnlySuccessesAndIsTheTenantsOwn(t *testing.T) {
	t.Parallel()
	weir, provider := serve(t, sim.Config{Faults: []sim.Fault{{Kind: sim.BadRequest, Calls: 1}}}, "", "tenants: {a: {key: key-of-a}, b: {key: key-of-b}}")
	send := func(key string) weirtest.Response {
		return weir.As(key).Do(http.MethodPost, chatPath, hello(), "Idempotency-Key", "k")
	}
	failed, first, again, other := send("key-of-a"), send("key-of-a"), send("key-of-a"), send("key-of-b")
	wantModel(t, again, "chat")
	wantModel(t, other, "chat")
	if failed.Status != http.StatusBadRequest || first.Body != again.Body || first.Body == other.Body || provider.Stats().Calls != 3 {
		t.Errorf("got %s, %s, %s and %s in %d calls", failed.Body, first.Body, again.Body, other.Body, provider.Stats().Calls)
	}
}
