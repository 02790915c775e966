package outbox

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/jobs"
)

func TestHungEndpointsTakeOnlyTheirOwnRoom(t *testing.T) {
	q := newQueue(0)
	add := func(n int, tenant string, url func(i int) string) int {
		for i := range n {
			q.see(jobs.Delivery{ID: fmt.Sprint(q.seen), Seq: q.seen + 1, Tenant: tenant, To: url(i), State: jobs.DeliveryPending})
		}
		ready, _ := q.take(1)
		return len(ready)
	}
	for _, step := range []struct {
		tenant, url string
		started     int
	}{
		{"acme", "https://a.example/hung?job=%d", perEndpoint},
		{"acme", "https://a.example/job/%d", perHost - perEndpoint},
		{"acme", "https://h%d.example/", perTenant - perHost},
		{"other", "https://a.example/hung?job=%d", perEndpoint},
	} {
		if got := add(2000, step.tenant, func(i int) string { return fmt.Sprintf(step.url, i) }); got != step.started {
			t.Errorf("%s, %s: %d started, want %d", step.tenant, step.url, got, step.started)
		}
	}
}

func TestQueueTriesAllThatIsDueWithinItsBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, now := newQueue(0), jobs.Time(1)
		pending := map[string]jobs.Delivery{}
		var running []*entry
		t.Repeat(map[string]func(*rapid.T){
			"see": func(t *rapid.T) {
				for range rapid.IntRange(1, 10).Draw(t, "n") {
					n := rapid.IntRange(0, 59).Draw(t, "id")
					d := jobs.Delivery{
						ID: fmt.Sprint(n), Seq: q.seen + 1, Tenant: fmt.Sprint("t", n%6), Channel: jobs.Email, Due: now + jobs.Time(rapid.IntRange(0, 2).Draw(t, "due")),
						State: rapid.SampledFrom([]jobs.DeliveryState{jobs.DeliveryPending, jobs.DeliveryPending, jobs.DeliveryDone}).Draw(t, "state"),
					}
					q.see(d)
					if delete(pending, d.ID); d.State == jobs.DeliveryPending {
						pending[d.ID] = d
					}
				}
			},
			"tick": func(*rapid.T) { now++ },
			"finish": func(t *rapid.T) {
				if len(running) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(running)-1).Draw(t, "i")
				e := running[i]
				running = slices.Delete(running, i, i+1)
				q.release(e)
				if q.drop(e); pending[e.id].Seq == e.seq {
					delete(pending, e.id)
				}
			},
			"": func(t *rapid.T) {
				ready, _ := q.take(now)
				for _, e := range ready {
					if d := pending[e.id]; d.Seq != e.seq || d.Due > now || slices.Contains(running, e) {
						t.Fatalf("started %+v at %d, but the store has %+v", e, now, d)
					}
				}
				running = append(running, ready...)
				byTenant, started, settled := map[string]int{}, map[uint64]bool{}, q.seen
				for _, e := range running {
					started[e.seq] = true
					if byTenant[e.bounds[0].tenant]++; byTenant[e.bounds[0].tenant] > mailPerTenant || len(running) > allMail {
						t.Fatalf("too many at once: %v", byTenant)
					}
				}
				for _, d := range pending {
					settled = min(settled, d.Seq-1)
					if d.Due <= now && !started[d.Seq] && byTenant[d.Tenant] < mailPerTenant && len(running) < allMail {
						t.Fatalf("%+v waits although there is room", d)
					}
				}
				if got := q.settled(); got != settled {
					t.Fatalf("settled = %d, want %d", got, settled)
				}
			},
		})
	})
}

func TestAllowanceSpacesLettersAndOutlastsItsSender(t *testing.T) {
	now := time.Unix(1e9, 0)
	a := newAllowance(4, nil)
	var waits []time.Duration
	for range 5 {
		wait, _ := a.book("acme", now)
		waits = append(waits, wait)
	}
	a = newAllowance(4, a.snapshot(now))
	later, _ := a.book("acme", now)
	other, _ := a.book("other", now)
	if got := append(waits, later, other); !slices.Equal(got, []time.Duration{0, 0, 0, 0, 15 * time.Minute, 30 * time.Minute, 0}) {
		t.Errorf("waits: %v", got)
	}
	booked := 6
	for range 1000 {
		if _, ok := a.book("acme", now); ok {
			booked++
		}
	}
	if left := a.snapshot(now.Add(26 * time.Hour)); booked != 4+24*4 || len(left) != 0 {
		t.Errorf("%d booked, and a day later %v is left", booked, left)
	}
}
