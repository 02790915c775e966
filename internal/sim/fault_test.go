package sim_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
)

// TestEveryFault checks that each fault shows on the wire, in every dialect, and is counted rightly.
func TestEveryFault(t *testing.T) {
	survives := map[sim.FaultKind]bool{
		sim.Thinking: true, sim.NoDone: true, sim.NoUsage: true, sim.Filtered: true, sim.BreakSchema: true,
		sim.BadHeaders: true, sim.HugeEvent: true, sim.SplitUTF8: true,
	}
	for _, vendor := range sim.Types() {
		for _, kind := range sim.FaultKinds() {
			inBubble(t, string(vendor)+"/"+string(kind), func(t *testing.T) {
				for _, stream := range []bool{false, true} {
					c := start(sim.Config{Type: vendor, Faults: []sim.Fault{{Kind: kind, Calls: 1}}})
					ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
					path, body := c.request(sim.Prompt(20, 20), 100, stream)
					began := time.Now()
					r := c.do(ctx, http.MethodPost, path, body)
					cancel()
					synctest.Wait()
					s := c.Stats()
					hangs := kind == sim.Silence || kind == sim.Stall
					equal(t, "success", s.Successes == 1, survives[kind] || kind == sim.ContentPolicy && vendor == sim.Gemini)
					equal(t, "cancelled", s.Cancelled == 1, hangs)
					equal(t, "broken", r.err != nil, hangs || kind == sim.Reset || kind == sim.Cut)
					equal(t, "in flight", s.InFlight, 0)
					checkWire(t, kind, r, stream)
					if kind == sim.Thinking {
						equal(t, "time", time.Since(began), 3*time.Minute)
					}
					equal(t, "next call", c.post(path, body).status, 200)
				}
			})
		}
	}
}

func checkWire(t *testing.T, kind sim.FaultKind, r reply, stream bool) {
	t.Helper()
	lower := strings.ToLower(r.body)
	switch kind {
	case sim.ErrorBeforeContent, sim.ErrorAfterContent, sim.ErrorBody:
		equal(t, "status", r.status, 200)
		contains(t, r.body, `"error"`)
		equal(t, "has content", strings.Contains(r.body, "The old"), stream && kind == sim.ErrorAfterContent)
	case sim.NoDone, sim.Truncate, sim.Cut, sim.Stall:
		equal(t, "closing event", strings.Contains(r.body, "[DONE]") || strings.Contains(r.body, "message_stop"), false)
	case sim.NoUsage:
		equal(t, "has usage", strings.Contains(lower, "usage"), false)
	case sim.HTMLBody:
		contains(t, r.body, "<html>")
	case sim.EmptyBody:
		equal(t, "body", r.body, "")
	case sim.HugeEvent:
		within(t, "size", float64(len(r.body)), 1<<20, 1<<20+4000)
	case sim.SplitUTF8:
		contains(t, r.body, "世界")
	}
	valid := gjson.Valid(r.body)
	if r.header.Get("Content-Type") == "text/event-stream" {
		valid = true
		for line := range strings.Lines(r.body) {
			data, ok := strings.CutPrefix(line, "data: ")
			valid = valid && (!ok || data == "[DONE]\n" || gjson.Valid(data))
		}
	}
	if r.err == nil && kind != sim.HTMLBody && kind != sim.EmptyBody {
		equal(t, "valid JSON", valid, kind != sim.Malformed && (stream || kind != sim.Truncate))
	}
}

func TestVendorsWordRefusalsTheirOwnWay(t *testing.T) {
	for _, tt := range []struct {
		vendor sim.Type
		kind   sim.FaultKind
		status int
		sign   string
	}{
		{sim.OpenAI, sim.NoCredit, 429, "insufficient_quota"}, {sim.OpenAI, sim.Overloaded, 503, "server_is_overloaded"},
		{sim.Anthropic, sim.NoCredit, 400, "credit balance is too low"}, {sim.Anthropic, sim.SpendCap, 429, "spend_limit_reached"},
		{sim.Anthropic, sim.Overloaded, 529, "overloaded_error"}, {sim.Anthropic, sim.ContextLength, 400, "prompt is too long"},
		{sim.Gemini, sim.Unauthorized, 400, "API_KEY_INVALID"}, {sim.Gemini, sim.DailyQuota, 429, "PerDay"},
		{sim.Gemini, sim.TooLarge, 429, "limit: 0"}, {sim.Gemini, sim.ContentPolicy, 200, "blockReason"},
		{sim.Azure, sim.ContentPolicy, 400, "content_filter"}, {sim.Mistral, sim.RateLimit, 429, "rate_limited"},
		{sim.Groq, sim.TooLarge, 413, "Request too large"}, {sim.DeepSeek, sim.NoCredit, 402, "Insufficient Balance"},
		{sim.OpenRouter, sim.ContentPolicy, 403, `"code":403`}, {sim.VLLM, sim.ContextLength, 400, "maximum context length"},
	} {
		r := start(sim.Config{Type: tt.vendor, Faults: []sim.Fault{{Kind: tt.kind}}}).ask(5, 5, 5)
		equal(t, string(tt.vendor)+" "+string(tt.kind), r.status, tt.status)
		contains(t, r.body, tt.sign)
	}
}

func TestRetryHints(t *testing.T) {
	for hint, want := range map[sim.Hint][2]string{
		"": {"2", "1500"}, sim.HintSeconds: {"2", ""}, sim.HintMillis: {"", "1500"},
		sim.HintDate: {"Sat, 01 Jan 2000 00:00:02 GMT", ""}, sim.HintNone: {},
	} {
		inBubble(t, string(hint), func(t *testing.T) {
			r := start(sim.Config{Faults: []sim.Fault{{Kind: sim.RateLimit, RetryAfter: 1500 * time.Millisecond, Hint: hint}}}).ask(5, 5, 5)
			equal(t, "headers", [2]string{r.header.Get("Retry-After"), r.header.Get("Retry-After-Ms")}, want)
			equal(t, "hint in the body", strings.Contains(r.body, "try again in"), hint != sim.HintNone)
		})
	}
}

func TestFaultsOverHTTP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(sim.Config{Record: 2})
		contains(t, c.post("/sim/faults", `{"kind":"melt"}`).body, "unknown fault")
		contains(t, c.post("/sim/faults", `{"kind":"cut","for":30}`).body, "missing unit")
		c.post("/sim/faults", `{"kind":"overloaded","model":"m","for":"30s"}`)
		c.post("/sim/faults", `{"kind":"forbidden","key":"old"}`)
		equal(t, "struck", c.ask(5, 5, 5).status, 503)
		equal(t, "other model and key", caller{c.Server, "", "old", "n"}.ask(5, 5, 5).status, 403)
		time.Sleep(30 * time.Second)
		equal(t, "expired", c.ask(5, 5, 5).status, 200)

		c.post("/sim/faults", `{"kind":"server_error","probability":0.25}`)
		for range 400 {
			c.ask(5, 5, 5)
		}
		c.do(t.Context(), http.MethodDelete, "/sim/faults", "")
		for range 400 {
			c.ask(5, 5, 5)
		}
		within(t, "500s", c.do(t.Context(), http.MethodGet, "/sim/stats", "").get("by_status.500").Num, 70, 130)
		equal(t, "recorded", c.do(t.Context(), http.MethodGet, "/sim/requests", "").get("#").Int(), 2)
	})
}

func TestConnectionFaultsOverTCP(t *testing.T) {
	c := start(sim.Config{Faults: []sim.Fault{{Kind: sim.Reset, Calls: 1}, {Kind: sim.Cut, Calls: 1}}})
	server := httptest.NewServer(c)
	defer server.Close()
	path, body := c.request("Hello", 100, true)
	if resp, err := server.Client().Post(server.URL+path, "application/json", strings.NewReader(body)); err == nil {
		resp.Body.Close()
		t.Error("a reset gave a response")
	}
	resp, err := server.Client().Post(server.URL+path, "application/json", strings.NewReader(body))
	must(t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	contains(t, string(got), "The old")
	equal(t, "cut", errors.Is(err, io.ErrUnexpectedEOF), true)
}

func TestSplitUTF8EndsAReadInsideACharacter(t *testing.T) {
	c := start(sim.Config{Faults: []sim.Fault{{Kind: sim.SplitUTF8}}})
	path, body := c.request("Hello", 100, true)
	resp, err := c.RoundTrip(httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	must(t, err)
	defer resp.Body.Close()
	first := make([]byte, 4096)
	n, err := resp.Body.Read(first)
	must(t, err)
	equal(t, "valid", utf8.Valid(first[:n]), false)
}

func TestBadSettingsAreNamed(t *testing.T) {
	err := sim.Config{Type: "acme", Limits: sim.Limits{RPM: -1}, Neighbour: sim.Neighbour{Share: 40}}.Validate()
	for _, want := range []string{`unknown type "acme"`, "negative", "share is 40"} {
		contains(t, err.Error(), want)
	}
	f, err := sim.ParseFault("rate_limit, calls=2,retry_after=3s")
	must(t, err)
	equal(t, "fault", f, sim.Fault{Kind: sim.RateLimit, Calls: 2, RetryAfter: 3 * time.Second})
	_, err = sim.ParseFault("cut,cals=2")
	contains(t, err.Error(), `"cals"`)
}
