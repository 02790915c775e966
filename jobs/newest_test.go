package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

// end stores n results at once.
func end(t testing.TB, store *jobs.Store, tenant string, status jobs.Status, n int) {
	var group errgroup.Group
	group.SetLimit(1000)
	for i := range n {
		group.Go(func() error {
			spec := &jobs.Spec{Tenant: tenant, ID: fmt.Sprint(status, i)}
			_, err := store.PutResult(t.Context(), 0, spec, spec.Job(status, jobs.Body{}))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestNewestGoesBackThroughSparseAndCrowdedStretches(t *testing.T) {
	t.Parallel()
	store := open(t, weirtest.NewCluster(t, ""))
	end(t, store, "old", jobs.Failed, 3)
	end(t, store, "old", jobs.Completed, 2000)
	end(t, store, "new", jobs.Completed, 800)
	for _, c := range []struct {
		tenant string
		status jobs.Status
		want   int
	}{{"old", "", 2003}, {"old", jobs.Completed, 2000}, {"*", jobs.Failed, 3}, {"new", jobs.Failed, 0}, {"*", "", 2803}} {
		var places []uint64
		if err := store.Newest(t.Context(), c.tenant, c.status, 0, func(e jobs.Ended) bool { places = append(places, e.Place); return true }); err != nil {
			t.Fatal(err)
		}
		if slices.Reverse(places); !slices.IsSorted(places) || len(places) != c.want || len(slices.Compact(places)) != c.want {
			t.Errorf("%+v: got %d, or not each once and newest first", c, len(places))
		}
	}
}

func TestALongTimelineFitsBesideAFullResult(t *testing.T) {
	t.Parallel()
	store := open(t, weirtest.NewCluster(t, ""))
	var timeline jobs.Timeline
	for n := 1; n <= 200; n++ {
		timeline = timeline.With(jobs.Attempt{Number: n, Error: strings.Repeat("é", 5000), Limits: make([]jobs.LimitHeader, 4)})
	}
	spec := &jobs.Spec{Tenant: "acme", ID: "a"}
	job := spec.Job(jobs.Completed, jobs.Body{})
	job.Response = []byte(`"` + strings.Repeat("x", store.MaxInline()-200) + `"`)
	job.Record(timeline)
	if _, err := store.PutResult(t.Context(), 0, spec, job); err != nil {
		t.Fatal(err)
	}
	result, err := store.Result(t.Context(), "acme", "a")
	if got := store.Trail(result).Timeline; err != nil || result.Blob != "" || len(got) < 5 || got[0].Number != 1 || got[len(got)-1].Number != 200 {
		t.Errorf("got %d attempts (%v), want the first and the last among them", len(got), err)
	}
}

func BenchmarkNewest(b *testing.B) {
	store, err := jobs.Open(b.Context(), weirtest.NewCluster(b, "").Connect(), jobs.Options{Replicas: 1})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(store.Close)
	end(b, store, "old", jobs.Failed, 100)
	end(b, store, "new", jobs.Completed, 200_000)
	for _, c := range [][2]string{{"*", "failed"}, {"old", ""}, {"*", ""}} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			for b.Loop() {
				var n int
				if err := store.Newest(b.Context(), c[0], jobs.Status(c[1]), 0, func(jobs.Ended) bool { n++; return n < 20 }); err != nil || n != 20 {
					b.Fatal(n, err)
				}
			}
		})
	}
}
