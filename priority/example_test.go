package priority_test

import (
	"fmt"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/priority"
)

func Example() {
	now := time.Now()
	q := priority.New[string](priority.Options{})
	push := func(name string, tier priority.Tier, tenant string) {
		lane := priority.Lane{Tier: tier, Tenant: tenant, Route: "chat"}
		q.Push(now, &priority.Item[string]{Value: name}, lane, budget.Load{Requests: 1, Input: 500})
	}
	push("nightly report", priority.Batch, "acme")
	push("acme 1", priority.Standard, "acme")
	push("acme 2", priority.Standard, "acme")
	push("globex 1", priority.Standard, "globex")

	q.Admit(now, func(it *priority.Item[string], _ bool) priority.Verdict {
		fmt.Println(it.Value)
		return priority.Take()
	})
	// Output:
	// acme 1
	// globex 1
	// acme 2
	// nightly report
}
