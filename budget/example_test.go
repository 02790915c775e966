package budget_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/budget"
)

func Example() {
	store, ledger := budget.NewMemoryStore(), budget.NewLedger(budget.Options{Epoch: 1})
	now := time.Date(2027, 1, 2, 8, 0, 0, 0, time.UTC)
	claim := budget.Claim{
		Account: ledger.Account("openai/gpt-4o", budget.OpenAIRule(), budget.Limits{}),
		Quotas:  []*budget.Quota{ledger.Quota(budget.Tenant, "acme", budget.Limits{RPM: 1}, 0)},
		Size:    budget.Size{Input: 1000, Chars: 4000, MaxOutput: 500},
	}
	reservation, _ := ledger.Reserve(now, claim)
	batch := ledger.Flush(now)
	reply, err := store.Apply(context.Background(), batch)
	if refused := ledger.Confirm(now, batch, reply, err); len(refused) > 0 {
		return
	}

	// The call is made, and answers with its usage and headers.
	ledger.Settle(now, reservation, budget.Outcome{
		Usage: budget.Usage{Input: 1012, Output: 80}, HasUsage: true,
		Readings: []budget.Reading{{Kind: budget.TPM, Limit: 30_000, Remaining: 29_000}},
	})
	learned := claim.Account.Meters(now)[0]
	fmt.Println("learned", learned.Kind, learned.Limit)

	denial := ledger.Check(now, claim)
	fmt.Println("next call waits for", denial.Scope, denial.Kind, "until", denial.Until.Format(time.TimeOnly))
	// Output:
	// learned tpm 30000
	// next call waits for tenant rpm until 08:01:00
}

// BenchmarkJob is one job's Reserve, Flush, Apply, Confirm and Settle, in batches of 32.
func BenchmarkJob(b *testing.B) {
	for _, c := range []struct{ running, users int }{{32, 0}, {4096, 0}, {32, 10}, {32, 50_000}} {
		b.Run(fmt.Sprintf("%d running, %d users", c.running, c.users), func(b *testing.B) {
			store, l, now := budget.NewMemoryStore(), budget.NewLedger(budget.Options{}), time.Now()
			a := l.Account("a", budget.OpenAIRule(), budget.Limits{})
			outcome := budget.Outcome{Usage: budget.Usage{Input: 1000, Output: 100}, HasUsage: true, Readings: []budget.Reading{
				{Kind: budget.RPM, Limit: 1e9, Remaining: 1e9 - 1}, {Kind: budget.TPM, Limit: 1e12, Remaining: 1e12 - 1000},
			}}
			names := make([]string, c.users)
			for i := range names {
				names[i] = strconv.Itoa(i)
			}
			running, jobs := make([]*budget.Reservation, c.running), 0
			b.ReportAllocs()
			for b.Loop() {
				now = now.Add(100 * time.Microsecond)
				slot := &running[jobs%c.running]
				if *slot != nil {
					l.Settle(now, *slot, outcome)
				}
				var quotas [1]*budget.Quota
				if c.users > 0 {
					quotas[0] = l.Quota(budget.User, names[jobs%c.users], budget.Limits{RPM: 1e9, TPD: 1e15}, 0)
				}
				claim := budget.Claim{Account: a, Quotas: quotas[:], Size: sized(1000, 500)}
				var d budget.Denial
				for *slot, d = l.Reserve(now, claim); d.Denied(); *slot, d = l.Reserve(now, claim) {
					now = d.Until
				}
				if jobs++; jobs%32 == 0 {
					batch := l.Flush(now)
					reply, err := store.Apply(b.Context(), batch)
					l.Confirm(now, batch, reply, err)
				}
			}
		})
	}
}
