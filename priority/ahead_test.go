package priority

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAheadInOneLaneIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(rapid.Uint64().Draw(t, "seed"))
		var items []*item
		for range rapid.IntRange(1, 3000).Draw(t, "n") {
			items = append(items, f.push("", Lane{Batch, "t", "", "x"}, f.vary(1000)))
		}
		for _, i := range f.rng.Perm(len(items))[:len(items)/2] {
			if f.Remove(items[i]); i%2 == 0 {
				f.Return(f.now, items[i], time.Time{})
			}
		}
		var tokens float64
		for i, it := range slices.DeleteFunc(items, func(it *item) bool { return !it.Queued() }) {
			if a := f.Ahead(f.now, it); a.Position != i+1 || size(a.Load) != tokens || a.User != a.Load {
				t.Fatalf("item %d behind %v tokens: %+v", i, tokens, a)
			}
			tokens += size(it.Load())
		}
	})
}

func checkErrors(t *testing.T, errs []float64, median, p90 float64) {
	t.Helper()
	slices.Sort(errs)
	got50, got90 := errs[len(errs)/2], errs[len(errs)*9/10]
	t.Logf("%d items: median error %.2f%%, p90 %.2f%%", len(errs), 100*got50, 100*got90)
	if !(got50 <= median && got90 <= p90) {
		t.Errorf("want a median under %.0f%% and a p90 under %.0f%%", 100*median, 100*p90)
	}
}

func TestAheadAgreesWithAdmit(t *testing.T) {
	for _, shape := range []struct{ tiers, tenants, users, routes int }{
		{1, 3, 1, 1}, {3, 1, 1, 1}, {3, 5, 4, 2}, {1, 300, 1, 1}, {1, 1, 5000, 1}, {2, 30, 30, 3},
	} {
		t.Run(fmt.Sprintf("%+v", shape), func(t *testing.T) {
			var errs, ownErrs []float64
			for seed := range uint64(3) {
				f := newFixture(seed)
				for i := range shape.tenants {
					f.SetWeight(fmt.Sprint(i), float64(1+i%3))
				}
				for i := range shape.routes {
					f.SetGroup(fmt.Sprint(i), "g")
				}
				skewed := func(n int) int { return f.rng.IntN(1 + f.rng.IntN(n)) }
				var items []*item
				for i := range 8000 {
					tenant := skewed(shape.tenants)
					lane := Lane{Tier(f.rng.IntN(shape.tiers)), fmt.Sprint(tenant), fmt.Sprint(skewed(shape.users)), fmt.Sprint(skewed(shape.routes))}
					items = append(items, f.push("", lane, f.vary(float64(500+tenant%4*1000))))
					if i%4 == 0 {
						f.take(1)
					}
				}
				told := map[*item]Ahead{}
				for _, it := range items {
					told[it] = f.Ahead(f.now, it)
				}
				var tokens float64
				own := map[string]float64{}
				for i, it := range f.take(len(items)) {
					tenant := it.Lane().Tenant
					if i > 120 {
						errs = append(errs, math.Abs(size(told[it].Load)/tokens-1))
						ownErrs = append(ownErrs, math.Abs(size(told[it].Tenant)-own[tenant])/max(1, own[tenant]))
					}
					tokens += size(it.Load())
					own[tenant] += size(it.Load())
				}
			}
			checkErrors(t, errs, 0.03, 0.1)
			checkErrors(t, ownErrs, 0.06, 0.25)
		})
	}
}

func TestAheadOfForetellsAhead(t *testing.T) {
	f := newFixture(1)
	for i := range 3000 {
		lane := Lane{Tier(f.rng.IntN(Tiers)), fmt.Sprint(f.rng.IntN(9)), fmt.Sprint(f.rng.IntN(40)), "x"}
		const tokens = 1000 // one size, or the push itself would change the spread that the estimate uses
		before := f.AheadOf(f.now, lane, load(tokens))
		after := f.Ahead(f.now, f.push("", lane, tokens))
		if math.Abs(size(before.Load)-size(after.Load)) > 1 {
			t.Fatalf("item %d: %+v before the push, %+v after", i, before, after)
		}
		if i%2 == 0 {
			f.take(1)
		}
	}
}

func TestSleepersAreNotAhead(t *testing.T) {
	f := newFixture(1)
	f.fill(100, Lane{Interactive, "held", "", "x"}, 100)
	f.round(map[string]Verdict{"held": HoldTenant(time.Time{})})
	lane := Lane{Interactive, "t", "", "x"}
	f.fill(10, lane, 100)
	if got := f.AheadOf(f.now, lane, load(100)).Position; got != 11 {
		t.Fatalf("position %d, want 11", got)
	}
}

// The wait that Load and Arriving imply at submission matches the wait that follows.
func TestAheadForetellsTheWaitUnderArrivals(t *testing.T) {
	type stream struct {
		lane     Lane
		fraction float64 // of the quota
	}
	of := func(tier Tier, tenant string, fraction float64) stream {
		return stream{Lane{tier, tenant, "", "x"}, fraction}
	}
	for name, c := range map[string]struct {
		streams     []stream
		median, p90 float64
	}{
		"one tenant":      {[]stream{of(Standard, "a", 2)}, 0.01, 0.01},
		"equal tenants":   {[]stream{of(Standard, "a", 0.7), of(Standard, "b", 0.7), of(Standard, "c", 0.7)}, 0.03, 0.1},
		"unequal tenants": {[]stream{of(Standard, "a", 1.4), of(Standard, "b", 0.7)}, 0.03, 0.1},
		"a light tenant":  {[]stream{of(Standard, "a", 1.8), of(Standard, "b", 0.2)}, 0.05, 0.1},
		"a light user":    {[]stream{of(Standard, "a", 1.8), {Lane{Standard, "a", "u", "x"}, 0.2}}, 0.05, 0.1},
		"a higher tier":   {[]stream{of(Standard, "a", 1.75), of(Interactive, "b", 0.25)}, 0.06, 0.15},
	} {
		t.Run(name, func(t *testing.T) {
			type promise struct {
				at   time.Time
				wait float64
			}
			told := map[*item]promise{}
			var errs []float64
			for seed := range uint64(3) {
				b := &bucket{fixture: newFixture(seed)}
				for i := range 24_000 {
					for _, s := range c.streams {
						if b.arrives(s.fraction, 1400) {
							it := b.push("", s.lane, b.vary(1400))
							if a := b.Ahead(b.now, it); i < 7000 {
								told[it] = promise{b.now, (size(a.Load) + size(it.Load())) / (refill - size(a.Arriving))}
							}
						}
					}
					b.step(func(it *item) {
						if p, ok := told[it]; ok && b.now.Sub(p.at) > 5*time.Second {
							errs = append(errs, math.Abs(p.wait/b.now.Sub(p.at).Seconds()-1))
						}
					})
				}
			}
			checkErrors(t, errs, c.median, c.p90)
		})
	}
}

func TestBurstiness(t *testing.T) {
	measure := func(every int) Ahead {
		f := newFixture(1)
		for second := range 120 {
			if second%every == 0 {
				f.fill(10*every, Lane{Interactive, "t", "", "x"}, 100)
			}
			f.now = f.now.Add(time.Second)
		}
		return f.AheadOf(f.now, Lane{Batch, "t", "", "x"}, load(100))
	}
	steady, bursty := measure(1), measure(10)
	near(t, "the steady rate", size(steady.Arriving), 1000, 0.05)
	if steady.Burstiness > 0.1 || bursty.Burstiness < 5 {
		t.Fatalf("burstiness is %.2f when steady and %.2f in bursts", steady.Burstiness, bursty.Burstiness)
	}
}

// A day of a large quota takes virtual time to where careless sums would lose whole items.
func TestAheadStaysPreciseInOldAge(t *testing.T) {
	f := newFixture(1)
	f.push("", Lane{Standard, "past", "", "x"}, 3e9)
	f.take(1)
	for i := range 20_000 {
		f.push("", Lane{Standard, fmt.Sprint(i % 100), "", "x"}, f.vary(1400))
		f.AheadOf(f.now, Lane{Standard, "0", "", "x"}, load(1))
		if i >= 1000 {
			f.take(1)
		}
	}
	last := f.push("", Lane{Standard, "0", "", "x"}, 1e9)
	if got := f.AheadOf(f.now, last.Lane(), load(1)).Position; got != f.Len()+1 {
		t.Fatalf("position %d behind all %d items", got, f.Len())
	}
}
