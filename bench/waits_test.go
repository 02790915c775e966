package main

import (
	"testing"
	"time"

	"github.com/weir/weir/jobs"
)

func TestOnlyLongWaitsAreScored(t *testing.T) {
	now := time.Now()
	told, called := map[string]promised{}, map[string]time.Time{}
	for id, seconds := range map[string]int{"short": 2, "early": 8, "right": 10, "late": 20} {
		told[id], called[id] = promised{now, jobs.Wait{ExpectedSeconds: 10, AtMostSeconds: 12}}, now.Add(time.Duration(seconds)*time.Second)
	}
	if got, want := scoreWaits(told, called), (waitScore{waits: 3, longest: 20 * time.Second, median: 0.25, p90: 0.5, held: 2.0 / 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAShareCountsOnlyWhileItsBacklogLasts(t *testing.T) {
	now := time.Now()
	tasks := trace{sizes: []size{{10, 5}}}.tasks("t", 3, false)
	called := map[string]time.Time{"t-0": now.Add(-time.Second), "t-1": now.Add(time.Second)}
	if tokens, err := tokensBetween(tasks, called, now, now.Add(time.Minute)); tokens != 15 || err != nil {
		t.Errorf("got %v, %v", tokens, err)
	}
	if _, err := tokensBetween(tasks[:2], called, now, now.Add(time.Minute)); err == nil {
		t.Error("a backlog that ran out passed")
	}
}
