package retry_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/providers/retry"
)

func TestDelayIsFullJitterAboveRetryAfter(t *testing.T) {
	policy := retry.Policy{Base: 500 * time.Millisecond, Cap: 30 * time.Second}
	for attempt, ceiling := range map[int]time.Duration{1: policy.Base, 3: 4 * policy.Base, 1000: policy.Cap} {
		least, most := time.Hour, time.Duration(0)
		for range 2000 {
			jitter := policy.Delay(attempt, time.Minute) - time.Minute
			least, most = min(least, jitter), max(most, jitter)
		}
		if least < 0 || least > ceiling/10 || most < ceiling*9/10 || most > ceiling {
			t.Errorf("attempt %d: jitter from %s to %s, want all of 0 to %s", attempt, least, most, ceiling)
		}
	}
}

func TestBudgetWhenEveryCallFails(t *testing.T) {
	for perSecond, want := range map[int][2]int{100: {2900, 3010}, 1: {290, 300}} {
		budget, now, retries := retry.NewBudget(0.1), time.Unix(1e9, 0), 0
		for range 300 * perSecond {
			now = now.Add(time.Second / time.Duration(perSecond))
			budget.Record(now)
			if ok, until := budget.Allow(now); ok {
				budget.Spend(now)
				retries++
			} else if !until.After(now) {
				t.Fatalf("told to ask again at %s, which is not after %s", until, now)
			}
		}
		if retries < want[0] || retries > want[1] {
			t.Errorf("%d calls a second for five minutes got %d retries, want %d to %d", perSecond, retries, want[0], want[1])
		}
	}
}

func ExamplePolicy_Delay() {
	policy := retry.Policy{Attempts: 4, Base: 500 * time.Millisecond, Cap: 30 * time.Second}
	fmt.Println(policy.Delay(1, 2*time.Second).Truncate(time.Second))
	// Output: 2s
}
