package priority

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTenantsGetTheirWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(rapid.Uint64().Draw(t, "seed"))
		type habit struct{ weight, size, real, served float64 }
		habits := map[string]*habit{}
		var weights, served float64
		for _, name := range []string{"a", "b", "c"} {
			h := &habit{
				weight: rapid.Float64Range(1, 4).Draw(t, "weight"),
				size:   rapid.SampledFrom([]float64{500, 10_000}).Draw(t, "size"),
				real:   rapid.SampledFrom([]float64{0.5, 1, 2}).Draw(t, "real over estimated"),
			}
			habits[name], weights = h, weights+h.weight
			f.SetWeight(name, h.weight)
			for i := range rapid.SampledFrom([]int{2, 200}).Draw(t, "backlog") {
				f.push(name, Lane{Standard, name, fmt.Sprint(i % 7), "x"}, h.size)
			}
		}
		for served < 4e6 {
			it := f.take(1)[0]
			h := habits[it.Value]
			used := h.size * h.real
			f.Correct(it, used)
			h.served, served = h.served+used, served+used
			f.push(it.Value, it.Lane(), h.size)
		}
		for name, h := range habits {
			near(t, name+"'s share", h.served/served, h.weight/weights, 0.05)
		}
	})
}

// One item at a time empties the lane at each take, which must not wipe the debt.
func TestOneLargeItemAtATimeGetsNoMore(t *testing.T) {
	for _, lane := range []Lane{{Standard, "other", "", "x"}, {Standard, "t", "other", "x"}} {
		f := newFixture(1)
		f.fill(5000, Lane{Standard, "t", "", "x"}, 100)
		f.push("large", lane, 2000)
		served := map[string]float64{}
		for range 4000 {
			it := f.take(1)[0]
			if served[it.Value] += size(it.Load()); it.Value == "large" {
				f.push("large", lane, 2000)
			}
		}
		near(t, "its tokens", served["large"], served["t"], 0.05)
	}
}

func TestIdleTenantGoesNextAndBanksNothing(t *testing.T) {
	f := newFixture(1)
	for i := range 100 {
		f.fill(50, Lane{Standard, fmt.Sprint(i), "", "x"}, 100)
	}
	f.take(2050)
	f.fill(50, Lane{Standard, "idle", "", "x"}, 100)
	taken := f.take(101)
	if taken[0].Value != "idle" {
		t.Fatalf("%s went first", taken[0].Value)
	}
	if slices.ContainsFunc(taken[1:50], func(it *item) bool { return it.Value == "idle" }) {
		t.Fatal("the idle tenant went again within the round")
	}
}

func TestNewcomersStarveNoOne(t *testing.T) {
	f := newFixture(1)
	f.fill(1000, Lane{Standard, "t", "old", "x"}, 1000)
	old := 0
	for i := range 2000 {
		f.push("new", Lane{Standard, "t", fmt.Sprint(i), "x"}, 1000)
		if f.take(1)[0].Value == "t" {
			old++
		}
	}
	if old < 20 {
		t.Fatalf("the backlogged user got %d of 2000 turns", old)
	}
	if extra := len(f.parties) - old; extra > 2*old {
		t.Fatalf("%d users with nothing queued are remembered", extra)
	}
}

func TestUseOfAnotherGroupIsFree(t *testing.T) {
	f := newFixture(1)
	f.push("a", Lane{Standard, "t1", "", "scarce"}, 100)
	f.push("b", Lane{Standard, "t2", "", "scarce"}, 100)
	f.fill(100, Lane{Standard, "t1", "", "free"}, 100)
	f.round(map[string]Verdict{"a": HoldRoute(time.Time{})})
	f.expect(t, "ab", nil)
}

func TestGroupsShareWorkerSlots(t *testing.T) {
	f := newFixture(1)
	f.fill(1000, Lane{Interactive, "a", "", "x"}, 100)
	f.fill(1000, Lane{Interactive, "b", "", "y"}, 5000)
	f.fill(1000, Lane{Batch, "c", "", "z"}, 100)
	slots := map[string]float64{}
	for range 1000 {
		slots[f.take(1)[0].Value]++
	}
	near(t, "a's slots", slots["a"], slots["b"], 0.01)
	if slots["c"] < 10 || slots["c"] > 50 {
		t.Fatalf("the batch group got %v of 1000 slots", slots["c"])
	}
}

// bucket stands in for a budget of 2,000,000 tokens a minute that keeps a fifth for the top tier.
type bucket struct {
	*fixture
	level   float64
	reserve float64
}

const (
	capacity = 2e6
	refill   = capacity / 60
	tick     = 10 * time.Millisecond
)

func (b *bucket) step(taken func(*item)) {
	b.now, b.level = b.now.Add(tick), min(capacity, b.level+refill*tick.Seconds())
	b.Admit(b.now, func(it *item, due bool) Verdict {
		need := size(it.Load())
		if it.lane.tier != Interactive && !due {
			need += b.reserve
		}
		if need > b.level {
			return HoldRoute(time.Time{})
		}
		b.level -= size(it.Load())
		taken(it)
		return Take()
	})
}

// arrives reports whether a stream that needs a fraction of the quota sends an item in this tick.
func (b *bucket) arrives(fraction, tokens float64) bool {
	return b.rng.Float64() < fraction*refill*tick.Seconds()/tokens
}

func TestUrgentWorkStartsAtOnceBehindABatch(t *testing.T) {
	b := &bucket{newFixture(1), capacity, capacity / 5}
	b.fill(10_000, Lane{Batch, "t", "", "x"}, 1400)
	for i := range 12_000 {
		if b.arrives(0.1, 1400) {
			b.push("", Lane{Interactive, "t", "", "x"}, b.vary(1400))
		}
		if i%6000 == 3000 {
			b.fill(100, Lane{Interactive, "t", "", "x"}, 1400)
		}
		b.step(func(*item) {})
		if n := b.routes["x"].tiers[Interactive].account.backlog.items; n > 0 {
			t.Fatalf("%v urgent items wait at tick %d", n, i)
		}
	}
}

func TestLowerTiersKeepTheirSharesUnderOverload(t *testing.T) {
	for _, batchSize := range []float64{100, 1400, 10_000} {
		b := &bucket{newFixture(1), capacity, capacity / 5}
		b.fill(30_000, Lane{Batch, "t", "", "x"}, batchSize)
		b.step(func(*item) {}) // the full bucket goes to the batch
		b.fill(1000, Lane{Standard, "t", "", "x"}, 1400)
		b.fill(10_000, Lane{Interactive, "t", "", "x"}, 1400)
		var served [Tiers]float64
		for i := range 25_000 {
			if i == 1000 {
				clear(served[:])
			}
			b.step(func(it *item) {
				served[it.lane.tier] += size(it.Load())
			})
		}
		near(t, "standard's share", served[Standard]/(240*refill), 0.1, 0.05)
		near(t, "batch's share", served[Batch]/(240*refill), 0.05, 0.05)
	}
}

func TestHeldTierBanksNothing(t *testing.T) {
	f := newFixture(1)
	f.fill(2000, Lane{Interactive, "urgent", "", "x"}, 100)
	f.fill(100, Lane{Batch, "batch", "", "x"}, 100)
	f.round(map[string]Verdict{"batch": HoldTier(time.Time{})})
	f.fill(10, Lane{Interactive, "urgent", "", "x"}, 100)
	if got := f.take(2)[1].Value; got != "urgent" {
		t.Fatalf("%s went second", got)
	}
}
