package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAScanOutlivesItsConsumers(t *testing.T) {
	t.Parallel()
	const n = 5000 // more than one pull brings
	cluster := weirtest.NewCluster(t, "")
	store, ctx := open(t, cluster), t.Context()
	queue := must(must(jetstream.New(cluster.Connect())).Stream(ctx, "WEIR_QUEUE"))
	appender := must(store.TakeOver(ctx))
	must(appender.Append(ctx, records(n)))
	found := 0
	err := appender.Scan(ctx, func(_ uint64, spec jobs.Spec) {
		if spec.ID != fmt.Sprint("j", found) {
			t.Fatalf("job %d is %s", found, spec.ID)
		}
		if found++; found%2100 == 1 {
			for name := range queue.ConsumerNames(ctx).Name() {
				_ = queue.DeleteConsumer(ctx, name) // an earlier one may be going by itself
			}
		}
	})
	if err != nil || found != n {
		t.Errorf("found %d of %d: %v", found, n, err)
	}
	weirtest.Eventually(t, "no consumer is left", func() bool { return must(queue.Info(ctx)).State.Consumers == 0 })
}

// A replica that lags looks to a reader like a queue that ends early.
func TestAScanOfTheQueueNeverEndsShort(t *testing.T) {
	t.Parallel()
	store := open(t, weirtest.NewCluster(t, ""))
	appender := must(store.TakeOver(t.Context()))
	must(appender.Append(t.Context(), records(3)))
	if err := store.DeleteJob(t.Context(), appender.Last()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), weirtest.Patience/30)
	defer cancel()
	if err := appender.Scan(ctx, func(uint64, jobs.Spec) {}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the scan ended with %v", err)
	}
}
