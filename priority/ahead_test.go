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

func TestOnlySurgesThatRecurAreExpectedAgain(t *testing.T) {
	arriving := func(itemsAt func(second int) int) float64 {
		f := newFixture(1)
		for second := range 115 {
			f.fill(itemsAt(second), Lane{Interactive, "t", "", "x"}, 100)
			f.now = f.now.Add(time.Second)
		}
		return size(f.AheadOf(f.now, Lane{Batch, "t", "", "x"}, load(100)).Arriving)
	}
	only := func(when bool, n int) int {
		if when {
			return n
		}
		return 0
	}
	near(t, "a steady rate", arriving(func(int) int { return 10 }), 1000, 0.05)
	near(t, "surges every 10 s", arriving(func(s int) int { return only(s%10 == 0, 100) }), 1000, 0.05)
	near(t, "a rate that began 20 s ago", arriving(func(s int) int { return only(s >= 95, 10) }), 1000, 0.1)
	near(t, "a steady rate and one batch", arriving(func(s int) int { return 10 + only(s/3 == 35, 2000) }), 1000, 0.2)
	near(t, "one batch", arriving(func(s int) int { return only(s/3 == 35, 2000) }), 0, 0)
}

func TestATenantAtItsOwnLimitCountsAtThatRate(t *testing.T) {
	for _, tier := range []Tier{Interactive, Standard} {
		f, lane := newFixture(1), Lane{Standard, "t", "", "x"}
		f.fill(5000, Lane{tier, "held", "", "x"}, 100)
		f.fill(5000, lane, 100)
		for range 1000 { // each tenth of a second, one of the held tenant's and four of the other's
			allowed := map[string]int{"held": 1, "t": 4}
			f.Admit(f.now, func(it *item, _ bool) Verdict {
				switch allowed[it.Value]--; {
				case allowed[it.Value] >= 0:
					return Take()
				case it.Value == "held":
					return HoldTenant(f.now.Add(time.Millisecond))
				}
				return Stop()
			})
			f.now = f.now.Add(100 * time.Millisecond)
		}
		for range 2 { // asleep, then awake
			a := f.AheadOf(f.now, lane, load(100))
			near(t, "the load ahead", size(a.Load), 100_000, 0.01)
			near(t, "the rate arriving", size(a.Arriving), 1000, 0.1)
			f.Wake("held", "")
		}
	}
}

func TestASleepersOwnUrgentWorkGoesFirst(t *testing.T) {
	for _, hold := range []Verdict{HoldTenant(time.Time{}), HoldUser(time.Time{})} {
		f := newFixture(1)
		f.fill(100, Lane{Standard, "held", "u", "x"}, 100)
		f.round(map[string]Verdict{"held": hold})
		a := f.AheadOf(f.now, Lane{Batch, "held", "u", "x"}, load(100))
		if a.Position != 101 || size(a.Tenant) != 10_000 || size(a.User) != 10_000 {
			t.Fatalf("%+v", a)
		}
	}
}
