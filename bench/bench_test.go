package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
)

func quietBench() *bench {
	return &bench{report: &report{out: io.Discard, log: log.New(io.Discard, "", 0)}}
}

func TestListHonoursSectionsAndOnly(t *testing.T) {
	o, err := parseOptions([]string{"-list", "crash", "-only", "kill-(nats|serve)|serve", "quota"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if want := "crash    kill-nats\ncrash    kill-serve\nquota    serve\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"quotas":                  "no section",
		"-rows 0":                 "above 0",
		"-only (":                 "missing closing",
		"-portkey 127.0.0.1:8787": "loopback URL",
	} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestParseTrace(t *testing.T) {
	got, err := parseTrace("\ufeffgeneratedtokens,TIMESTAMP,ContextTokens\r\n44,x,374\r\n\r\n0,x, 9\r\n")
	if want := []size{{374, 44}, {9, 1}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for text, want := range map[string]string{
		"":           "needs a header",
		"a,b\n1,2\n": "needs a header",
		"ContextTokens,GeneratedTokens\n1,2\n3,many\n": "row 2",
	} {
		if _, err := parseTrace(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLimitsAreSizedForTheDuration(t *testing.T) {
	tasks := trace{sizes: []size{{100, 50}}}.tasks("t", 60, true)
	for _, c := range []struct {
		provider sim.Config
		names    []string
		want     sim.Limits
	}{
		{sim.Config{Charging: sim.UpFront}, []string{"tpm", "rpm"}, sim.Limits{TPM: 30 * maxTokens, RPM: 30 * slack}},
		{sim.Config{Charging: sim.OnUsage}, []string{"otpm"}, sim.Limits{OTPM: 30 * 50}},
		{sim.Config{Charging: sim.OnUsage, PerSecond: true}, []string{"tpm"}, sim.Limits{TPM: 60 * 150}},
		{sim.Config{Charging: sim.InputOnly, Neighbour: sim.Neighbour{Share: 0.5}}, []string{"tpm"}, sim.Limits{TPM: 40 * 100}},
	} {
		if got := sizeLimits(c.provider, c.names, tasks, time.Minute); got != c.want {
			t.Errorf("%s %v: got %+v, want %+v", c.provider.Charging, c.names, got, c.want)
		}
	}
}

func TestAuditFindsEveryFault(t *testing.T) {
	result := func(status string, output int) gjson.Result {
		return gjson.Parse(fmt.Sprintf(`{"status":%q,"response":{"choices":[{"message":{"content":"x"}}],`+
			`"usage":{"prompt_tokens":10,"completion_tokens":%d}}}`, status, output))
	}
	good := result("completed", 5)
	got := auditResults(trace{sizes: []size{{10, 5}}}.tasks("t", 5, true), map[string][]gjson.Result{
		"t-0": {good}, "t-1": {good, good}, "t-2": {result("failed", 5)}, "t-3": {result("completed", 6)}, "stray": {good},
	})
	if got.example == nil {
		t.Fatal("no example")
	}
	if want := (audit{completed: 1, failed: 1, wrong: 1, missing: 1, extra: 2, example: got.example}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCallersCheckAnswers(t *testing.T) {
	for _, stream := range []bool{false, true} {
		provider := sim.New(sim.Config{})
		server := httptest.NewServer(provider)
		defer server.Close()
		address := server.Listener.Addr().String()
		x, err := workload{bytes: 1000, stream: stream}.exchange(t.Context(), address)
		if err != nil || len(x.request) != 1000 {
			t.Fatalf("a request of %d bytes, %v", len(x.request), err)
		}
		c := liveCallers(t.Context(), address, "", x)()
		defer c.close()
		for _, fault := range []sim.FaultKind{sim.Truncate, sim.Cut, sim.HTMLBody, sim.ServerError, sim.Reset} {
			provider.Inject(sim.Fault{Kind: fault, Calls: 1})
			if c.call() == nil {
				t.Errorf("stream %v: %s passed for an answer", stream, fault)
			}
			if err := c.call(); err != nil {
				t.Errorf("stream %v, after %s: %v", stream, fault, err)
			}
		}
	}
}

func TestLoadCountsFailuresApart(t *testing.T) {
	var calls atomic.Int64
	refused := errors.New("refused")
	flaky := natsCaller{t.Context(), func(ctx context.Context) error {
		if calls.Add(1) <= 3 {
			return refused
		}
		return pause(ctx, 10*time.Millisecond)
	}}
	synctest.Test(t, func(t *testing.T) {
		flaky.ctx = t.Context()
		got, err := load{clients: 4, newCaller: func() caller { return flaky }, warmUp: 1005 * time.Millisecond, window: time.Second}.run(t.Context())
		if want := (loadResult{perSecond: 400, p50: 10 * time.Millisecond, p99: 10 * time.Millisecond, failures: 3, failure: refused}); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestLoadOutlastsASlowServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := natsCaller{t.Context(), func(ctx context.Context) error { return pause(ctx, 4*time.Second) }}
		got, err := load{clients: 40, newCaller: func() caller { return slow }, warmUp: time.Millisecond, window: time.Second}.run(t.Context())
		if err != nil || got.perSecond < 9.9 || got.perSecond > 10.1 {
			t.Errorf("got %+v, %v; want 10 a second", got, err)
		}
	})
}

func TestOnlyABrokenScenarioFailsTheRun(t *testing.T) {
	b := quietBench()
	b.measureAll(t.Context(), 1, []scenario{{"slow", func(context.Context) ([]string, error) { return []string{b.verdict(false)}, nil }}})
	if err := b.conclude(); err != nil {
		t.Errorf("after a missed target: %v", err)
	}
	rows := b.measureAll(t.Context(), 1, []scenario{{"dead", func(context.Context) ([]string, error) { return nil, io.EOF }}})
	if b.conclude() == nil || rows[0][1] != "**broke**" {
		t.Errorf("a broken scenario passed, as %v", rows)
	}
}
