package priority

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/budget"
)

type item = Item[string]

// fixture is a queue with a clock.
type fixture struct {
	*Queue[string]
	now time.Time
	rng *rand.Rand
}

func newFixture(seed uint64) *fixture {
	return &fixture{
		Queue: New[string](Options{MinShare: [Tiers]float64{Standard: 0.1, Batch: 0.05}}),
		now:   time.Unix(1_800_000_000, 0),
		rng:   rand.New(rand.NewPCG(seed, 1)),
	}
}

func load(tokens float64) budget.Load {
	return budget.Load{Requests: 1, Input: tokens * 0.75, Output: tokens * 0.25}
}

func size(l budget.Load) float64 { return l.Input + l.Output }

// vary is a size with the given mean and a long tail, as prompts have.
func (f *fixture) vary(mean float64) float64 { return math.Ceil(mean * f.rng.ExpFloat64()) }

func (f *fixture) push(name string, lane Lane, tokens float64) *item {
	it := &item{Value: name}
	f.Push(f.now, it, lane, load(tokens))
	return it
}

func (f *fixture) fill(n int, lane Lane, tokens float64) {
	for range n {
		f.push(lane.Tenant, lane, tokens)
	}
}

// take admits up to n items.
func (f *fixture) take(n int) (taken []*item) {
	f.Admit(f.now, func(it *item, _ bool) Verdict {
		if len(taken) == n {
			return Stop()
		}
		taken = append(taken, it)
		return Take()
	})
	return taken
}

// round takes every item that has no verdict under its name, and returns the names offered.
func (f *fixture) round(verdicts map[string]Verdict) (offered string, next time.Time) {
	next = f.Admit(f.now, func(it *item, _ bool) Verdict {
		offered += it.Value
		if v, ok := verdicts[it.Value]; ok {
			return v
		}
		return Take()
	})
	return offered, next
}

func (f *fixture) expect(t *testing.T, want string, verdicts map[string]Verdict) time.Time {
	t.Helper()
	got, next := f.round(verdicts)
	if got != want {
		t.Fatalf("offered %q, want %q", got, want)
	}
	return next
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func near(t failer, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Fatalf("%s is %.4g, want %.4g within %.0f%%", what, got, want, 100*tolerance)
	}
}
