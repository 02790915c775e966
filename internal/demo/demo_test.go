package demo

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// small is a burst a twentieth over the bucket, so the refill takes the rest in three seconds. The
// charge is max_tokens, which is larger than the input.
func small() Scene {
	return Scene{Requests: 21, InputTokens: 50, OutputTokens: 100, TPM: 2000, Latency: 10 * time.Millisecond}
}

// emptyTemp points TMPDIR at a folder that must be empty again when the test ends.
func emptyTemp(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Cleanup(func() {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
}

func TestWeirAnswersWhatTheProviderRefuses(t *testing.T) {
	emptyTemp(t)
	var out strings.Builder
	if err := Run(t.Context(), small(), &out, false); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	row := func(name string) (straight, queued int) {
		m := regexp.MustCompile(name + ` +(\d+) +(\d+)\n`).FindStringSubmatch(out.String())
		if m == nil {
			t.Fatalf("no row %q in:\n%s", name, &out)
		}
		straight, _ = strconv.Atoi(m[1])
		queued, _ = strconv.Atoi(m[2])
		return straight, queued
	}
	answered, answeredQueued := row("Answered")
	failed, failedQueued := row("Failed")
	refused, refusedQueued := row("429s from the provider")
	if failed == 0 || refused != failed || answered+failed != 21 {
		t.Errorf("straight at the provider, some requests must fail with 429:\n%s", &out)
	}
	if answeredQueued != 21 || failedQueued != 0 || refusedQueued != 0 {
		t.Errorf("through Weir, none may:\n%s", &out)
	}
	if !strings.Contains(out.String(), "2,000 tokens a minute") || strings.Contains(out.String(), "\r") {
		t.Errorf("want the limit, and no redrawn line:\n%q", &out)
	}
}

func TestFailureThroughWeirIsAnError(t *testing.T) {
	emptyTemp(t)
	scene := small()
	scene.TPM = 50 // no request can ever fit
	var out strings.Builder
	if err := Run(t.Context(), scene, &out, false); err == nil || !strings.Contains(err.Error(), "21 requests failed through Weir") {
		t.Fatalf("got %v after:\n%s", err, &out)
	}
}

// interrupter cancels at the first progress line of the second act.
type interrupter struct {
	cancel context.CancelFunc
	armed  bool
}

func (i *interrupter) Write(text []byte) (int, error) {
	if i.armed {
		i.cancel()
	}
	i.armed = i.armed || strings.Contains(string(text), "Through Weir")
	return len(text), nil
}

func TestInterruptLeavesNothingBehind(t *testing.T) {
	emptyTemp(t)
	scene := small()
	scene.Requests = 40 // a minute's work
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := Run(ctx, scene, &interrupter{cancel: cancel}, true); err == nil || err.Error() != "interrupted" {
		t.Fatalf("got %v", err)
	}
}
