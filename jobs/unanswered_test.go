package jobs_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func TestErasingAnAnsweredJobTakesARequestThatWasKept(t *testing.T) {
	t.Parallel()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, nc, queued := t.Context(), weirtest.NewCluster(t, "").Connect(), records(1)
	store, err := jobs.Open(ctx, nc, jobs.Options{Replicas: 1, Retention: time.Hour})
	must(store, err)
	t.Cleanup(store.Close)
	appender, err := store.TakeOver(ctx)
	must(appender, err)
	must(appender.Append(ctx, queued))
	js, err := jetstream.New(nc)
	must(js, err)
	results, err := js.Stream(ctx, jobs.ResultsStream)
	must(results, err)

	// What is left by a leader that dies between keeping the request and storing the cancellation.
	spec := &queued[0].Spec
	must(store.PutResult(ctx, appender.Last(), spec, spec.Job(jobs.Cancelled, jobs.Body{})))
	must(nil, results.Purge(ctx))

	must(store.PutResult(ctx, appender.Last(), spec, spec.Job(jobs.Completed, jobs.Body{})))
	result, err := store.Result(ctx, spec.Tenant, spec.ID)
	must(result, err)
	must(store.Request(ctx, result, false))
	must(nil, store.Erase(ctx, result))
	if _, err := store.Request(ctx, result, false); !errors.Is(err, jobs.ErrNotFound) {
		t.Errorf("reading the request of an erased job gave %v", err)
	}
}
