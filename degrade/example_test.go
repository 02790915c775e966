package degrade_test

import (
	"fmt"
	"time"

	"github.com/weir/weir/degrade"
)

func ExampleLadder() {
	policy := degrade.Policy{Model: &degrade.ModelStep{Use: []string{"gpt-4o-mini"}}}
	allowed := policy.Allow(degrade.Request{Interactive: true})
	ladder, now := degrade.NewLadder(policy), time.Now()
	for _, wait := range []time.Duration{4 * time.Second, 6 * time.Second, 4 * time.Second} {
		taken := ladder.Decide(now, allowed, degrade.Signals{Line: degrade.Line{Wait: wait}, Smaller: &degrade.Line{}})
		fmt.Printf("wait %v: takes %v, route at %v\n", wait, taken, ladder.Engaged(now))
	}
	fmt.Println("later:", ladder.Engaged(now.Add(degrade.Calm)))
	// Output:
	// wait 4s: takes none, route at none
	// wait 6s: takes model, route at model
	// wait 4s: takes none, route at model
	// later: none
}
