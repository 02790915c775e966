package budget_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/budget"
)

// leader drives a ledger as the dispatcher does, one call at a time. It runs in
// a synctest bubble, whose clock starts at midnight UTC.
type leader struct {
	*budget.Ledger
	t     *testing.T
	store budget.Store
	epoch uint64
}

func withLeader(t *testing.T, options budget.Options, test func(*leader)) {
	synctest.Test(t, func(t *testing.T) {
		test(&leader{Ledger: budget.NewLedger(options), t: t, store: budget.NewMemoryStore()})
	})
}

func (l *leader) successor(store budget.Store) *leader {
	return &leader{Ledger: budget.NewLedger(budget.Options{Epoch: l.epoch + 1}), t: l.t, store: store, epoch: l.epoch + 1}
}

func (l *leader) sync() (refused []*budget.Reservation) {
	l.t.Helper()
	for batch := l.Flush(time.Now()); batch != nil; batch = l.Flush(time.Now()) {
		reply, err := l.store.Apply(l.t.Context(), batch)
		if err != nil {
			l.t.Fatal(err)
		}
		refused = append(refused, l.Confirm(time.Now(), batch, reply, nil)...)
	}
	return refused
}

// try returns a confirmed reservation, or why there is none.
func (l *leader) try(c budget.Claim) (*budget.Reservation, budget.Denial) {
	l.t.Helper()
	r, d := l.Reserve(time.Now(), c)
	if len(l.sync()) > 0 {
		return l.try(c)
	}
	return r, d
}

func (l *leader) admit(c budget.Claim) *budget.Reservation {
	l.t.Helper()
	r, d := l.try(c)
	if r == nil {
		l.t.Fatalf("denied: %+v", d)
	}
	return r
}

// await sleeps through denials until the claim is admitted.
func (l *leader) await(c budget.Claim) *budget.Reservation {
	l.t.Helper()
	for range 10 {
		r, d := l.try(c)
		if r != nil {
			return r
		}
		if d.Until.IsZero() {
			l.t.Fatalf("denied with no end: %+v", d)
		}
		time.Sleep(time.Until(d.Until))
	}
	l.t.Fatal("still denied at the time that the denial named")
	return nil
}

func (l *leader) deny(c budget.Claim, scope budget.Scope, kind budget.Kind) budget.Denial {
	l.t.Helper()
	_, d := l.try(c)
	if d.Scope != scope || d.Kind != kind {
		l.t.Fatalf("got %+v, want a denial by %s %s", d, scope, kind)
	}
	return d
}

func (l *leader) finish(r *budget.Reservation, input, output int64, readings ...budget.Reading) {
	l.Settle(time.Now(), r, budget.Outcome{Usage: budget.Usage{Input: input, Output: output}, HasUsage: true, Readings: readings})
	l.sync()
}

func (l *leader) refuse(r *budget.Reservation, o budget.Outcome) {
	o.Result = budget.RateLimited
	l.Settle(time.Now(), r, o)
	l.sync()
}

// warm gives an account enough answers to open its ramp, then lets its meters refill.
func (l *leader) warm(a *budget.Account) *budget.Account {
	for range 300 {
		l.finish(l.await(budget.Claim{Account: a, Size: sized(10, 10), Tier: 2}), 10, 10)
	}
	time.Sleep(10 * time.Minute)
	return a
}

// fill admits a claim until it is denied, and counts how often.
func (l *leader) fill(c budget.Claim) (admitted int) {
	for r, _ := l.try(c); r != nil; r, _ = l.try(c) {
		l.finish(r, c.Size.Input, c.Size.MaxOutput)
		admitted++
	}
	return admitted
}

func (l *leader) tenant(limits budget.Limits) *budget.Quota {
	return l.Quota(budget.Tenant, "acme", limits, 0)
}

func (l *leader) used(q *budget.Quota) float64 {
	q.Loaded(time.Now())
	l.sync()
	return q.Meters(time.Now())[0].Used
}

func sized(input, maxOutput int64) budget.Size {
	return budget.Size{Input: input, Chars: 4 * input, MaxOutput: maxOutput}
}

func on(size budget.Size, quotas ...*budget.Quota) budget.Claim {
	return budget.Claim{Size: size, Quotas: quotas, Price: budget.Price{Input: 2, Output: 10}}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s = %v, want %v to %v", what, got, low, high)
	}
}
