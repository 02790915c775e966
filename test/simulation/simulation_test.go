package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func prepare(args string) (*scenario, error) {
	o, err := parseOptions(strings.Fields(args), io.Discard)
	if err != nil {
		return nil, err
	}
	return newScenario(o)
}

// play runs the simulation as the command would with these arguments.
func play(t *testing.T, args string, tampered seams) outcome {
	t.Helper()
	s, err := prepare(args)
	if err != nil {
		t.Fatal(err)
	}
	return simulate(t, s, tampered)
}

func playSound(t *testing.T, args string) outcome {
	t.Helper()
	o := play(t, args, seams{})
	if o.broken != nil {
		t.Fatal(o.broken)
	}
	return o
}

func TestInvariantsHoldUnderFaults(t *testing.T) {
	seen := tally{}
	for seed, shape := range []string{
		"-duration 6m", "-duration 6m", "-duration 6m -workers 2", "-duration 20m -rate 0.1 -workers 2", "-duration 1m -rate 8 -workers 30",
	} {
		o := playSound(t, fmt.Sprintf("-seed %d -faults 4s %s", seed+1, shape))
		for _, counts := range []tally{o.faults, o.results, o.checked} {
			maps.Copy(seen, counts)
		}
	}
	// A run in which nothing happened would pass as well.
	want := []string{"completed", "cancelled", "expired", "quota_exceeded", "calls taken over", "outages",
		"losses of both leader and budget store", "seconds with room for the canary", "turns ahead of more urgent work"}
	for _, f := range faults() {
		want = append(want, f.name)
	}
	for _, name := range want {
		if seen[name] == 0 {
			t.Errorf("the runs had no %q", name)
		}
	}
}

// A worker is cut off with standard jobs that had run on spare quota. Their refunds must not put that
// tier ahead of interactive work.
func TestLostWorkDoesNotOvertakeUrgentWork(t *testing.T) {
	playSound(t, "-seed 3 -duration 3m -workers 1 -faults 4s")
}

func TestTheCommandOfARunReplaysIt(t *testing.T) {
	const args = " -duration 3m -faults 2s -rate 2 -workers 7"
	s, err := prepare("-seed 6" + args)
	if err != nil {
		t.Fatal(err)
	}
	first := simulate(t, s, seams{})
	again := playSound(t, strings.TrimPrefix(s.command(), "go run ./test/simulation"))
	if first.String() != again.String() {
		t.Errorf("one seed gave two runs:\n%s\n%s", &first, &again)
	}
	if other := playSound(t, "-seed 7 -duration 10s"); other.digest == playSound(t, "-seed 8 -duration 10s").digest {
		t.Error("two seeds gave one digest")
	}
}

func writeTrace(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const traceHeader = "TIMESTAMP,ContextTokens,GeneratedTokens\r\n"

func TestATraceIsReplayedWhole(t *testing.T) {
	path := writeTrace(t, "\ufeff"+traceHeader+"2023-11-16 18:15:46.68,374,44\r\n\r\n2023-11-16T18:15:50Z,396,109\r\n2023-11-16 18:15:56.68+00:00,9000,1\r\n")
	for args, want := range map[string]int64{"": 3, "-rate 10": 30, "-duration 1m": 12} {
		if o := playSound(t, args+" -faults 0 -trace "+path); o.jobs != want {
			t.Errorf("%q gave %d jobs, want %d", args, o.jobs, want)
		}
	}
}

func TestBadInputIsExplained(t *testing.T) {
	for args, want := range map[string]string{
		"-rate NaN": "-rate must be", "-workers 0": "-workers must be", "-duration -1s": "-duration", "-faults 1ms": "-faults must be",
		"trace.csv":          "given with -trace",
		"-trace nowhere.csv": "nowhere.csv",
		"-trace " + writeTrace(t, "ContextTokens,GeneratedTokens\n1,1\n"):                           "row 1 needs a TIMESTAMP",
		"-trace " + writeTrace(t, traceHeader+"2023-11-16 18:15:46,1,1\n2023-11-16 18:15:45,1,1\n"): "row 2 needs a TIMESTAMP",
		"-trace " + writeTrace(t, traceHeader+"2023-11-16 18:15:46,1,1\n"):                          "must span a second",
	} {
		if _, err := prepare(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
