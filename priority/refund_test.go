package priority

import (
	"testing"
	"time"
)

func TestWorkThatComesBackOvertakesNoUrgentWork(t *testing.T) {
	f := newFixture(1)
	f.fill(50, Lane{Tier: Batch, Tenant: "batch", Route: "r"}, 1000)
	lost := f.take(50)
	f.now = f.now.Add(10 * surplusLife)
	f.fill(10, Lane{Tier: Interactive, Tenant: "urgent", Route: "r"}, 1000)
	f.take(0)
	for _, it := range lost {
		f.Return(f.now, it, time.Time{})
	}
	for i, it := range f.take(10) {
		if it.Value != "urgent" {
			t.Fatalf("item %d is %s", i, it.Value)
		}
	}
}
