package batch

import (
	"testing"
	"time"

	"github.com/weir/weir/jobs"
)

func TestResultsAreHeldUntilTheyAreInTheOutput(t *testing.T) {
	box := &mailbox{tenant: "a", started: true, wake: make(chan struct{}, 1), heldForEnded: nothingHeld}
	runner := &Runner{running: map[string]*mailbox{"batch_1": box}}
	r := &run{batchRecord: &batchRecord{ID: "batch_1"}, runner: runner, box: box}
	expect := func(when string, want uint64) {
		t.Helper()
		if got := runner.Collected(); got != want {
			t.Errorf("%s, results may go up to %d, want %d", when, got, want)
		}
	}
	expect("before the records are read", 0)
	runner.caughtUp = true
	expect("before the run has looked for its lines", 0)
	r.release()
	runner.Ended(jobs.Result{Seq: 3, Tenant: "b", ID: "batch_1-1"})
	expect("after another tenant's job of the same name", nothingHeld-1)
	runner.Ended(jobs.Result{Seq: 7, Tenant: "a", ID: "batch_1-1"})
	expect("once a line has ended", 6)
	if err := r.collect(t.Context()); err != nil {
		t.Fatal(err)
	}
	runner.Ended(jobs.Result{Seq: 9, Tenant: "a", ID: "batch_1-2"})
	expect("once it is taken and not stored", 6)
	r.release()
	expect("once it is stored", 8)
	box.failingSince = time.Now()
	expect("when the run has just failed", 8)
	box.failingSince = time.Now().Add(-holdPatience)
	expect("when it keeps failing", nothingHeld-1)
}
