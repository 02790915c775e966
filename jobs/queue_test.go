package jobs_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func open(t *testing.T, cluster *weirtest.Cluster) *jobs.Store {
	store, err := jobs.Open(t.Context(), cluster.Connect(), jobs.Options{Replicas: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func records(n int) []*jobs.Record {
	made := make([]*jobs.Record, n)
	for i := range made {
		id := fmt.Sprint("j", i)
		made[i] = &jobs.Record{Spec: jobs.Spec{ID: id, Tenant: "acme", Route: "a route > *"}, Body: jobs.Body{Request: []byte(id)}.Encode()}
	}
	return made
}

func TestOnlyTheNewestAppenderWrites(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 5, 40, 2500} { // singly, in one atomic batch, and in several
		store := open(t, weirtest.NewCluster(t, ""))
		old, err := store.TakeOver(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		current, err := store.TakeOver(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if stored, err := old.Append(t.Context(), records(n)); stored != 0 || !errors.Is(err, jobs.ErrFenced) {
			t.Errorf("a deposed writer stored %d of %d: %v", stored, n, err)
		}
		first := current.Last() + 1
		if stored, err := current.Append(t.Context(), records(n)); stored != n || err != nil {
			t.Fatalf("stored %d of %d: %v", stored, n, err)
		}
		var found uint64
		err = current.Scan(t.Context(), func(seq uint64, spec jobs.Spec) {
			if seq != first+found || spec.ID != fmt.Sprint("j", found) {
				t.Errorf("job %d is %s at %d", found, spec.ID, seq)
			}
			found++
		})
		if err != nil || found != uint64(n) {
			t.Errorf("found %d of %d: %v", found, n, err)
		}
		if body, err := store.Body(t.Context(), first, &jobs.Spec{}); string(body.Request) != "j0" {
			t.Errorf("first body is %q: %v", body.Request, err)
		}
	}
}

func TestRacingWritersStoreOneResult(t *testing.T) {
	t.Parallel()
	cluster := weirtest.NewCluster(t, "")
	stores := []*jobs.Store{open(t, cluster), open(t, cluster)}
	nc := cluster.Connect()
	seen, err := nc.SubscribeSync("weir.results.>")
	if err != nil || nc.Flush() != nil {
		t.Fatal(err)
	}
	const n = 300
	var created atomic.Int64
	var wg sync.WaitGroup
	for _, r := range records(n) {
		for i := range 4 {
			wg.Go(func() {
				ok, err := stores[i%2].PutResult(t.Context(), 1, &r.Spec, r.Spec.Job(jobs.Completed, jobs.Body{}))
				if err != nil {
					t.Error(err)
				} else if ok {
					created.Add(1)
				}
			})
		}
	}
	wg.Wait()
	kept, err := stores[0].KeptResults(t.Context())
	weirtest.Eventually(t, "each result is published", func() bool { pending, _, _ := seen.Pending(); return pending >= n })
	if pending, _, _ := seen.Pending(); err != nil || created.Load() != n || kept.Count != n || pending != n {
		t.Errorf("%d created, %d stored and %d published, want %d each (%v)", created.Load(), kept.Count, pending, n, err)
	}
}

func TestStreamOfAnotherFormatIsLeftAlone(t *testing.T) {
	t.Parallel()
	nc := weirtest.NewCluster(t, "").Connect()
	js, _ := jetstream.New(nc)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: jobs.ResultsStream, Metadata: map[string]string{"weir.format": "99"}}); err != nil {
		t.Fatal(err)
	}
	if _, err := jobs.Open(t.Context(), nc, jobs.Options{Replicas: 1}); !errors.Is(err, jobs.ErrUnusable) {
		t.Errorf("got %v, want ErrUnusable", err)
	}
}
