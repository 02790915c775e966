package priority_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/priority"
)

func TestAShutRouteIsPassedOverAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, q, load := time.Unix(0, 0), priority.New[int](priority.Options{}), budget.Load{Requests: 1, Input: 10}
		name := rapid.SampledFrom([]string{"a", "b"})
		q.SetGroup("a", "g")
		q.SetGroup("b", "g")
		lanes, shut, n := map[priority.Lane][]int{}, map[string]bool{}, 0
		open := func() (count int) {
			for lane, items := range lanes {
				if !shut[lane.Route] {
					count += len(items)
				}
			}
			return count
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				lane := priority.Lane{Tenant: name.Draw(t, "tenant"), User: name.Draw(t, "user"), Route: name.Draw(t, "route")}
				n++
				q.Push(now, &priority.Item[int]{Value: n}, lane, load)
				lanes[lane] = append(lanes[lane], n)
			},
			"turn": func(t *rapid.T) {
				route := name.Draw(t, "route")
				shut[route] = !shut[route]
				q.SetShut(route, shut[route])
			},
			"admit": func(t *rapid.T) {
				left := rapid.IntRange(1, 5).Draw(t, "slots")
				q.Admit(now, func(it *priority.Item[int], _ bool) priority.Verdict {
					if lane := it.Lane(); shut[lane.Route] || slices.Index(lanes[lane], it.Value) != 0 {
						t.Fatalf("%d of %v is offered out of turn", it.Value, lane)
					}
					if left == 0 {
						return priority.Stop()
					}
					left, lanes[it.Lane()] = left-1, lanes[it.Lane()][1:]
					return priority.Take()
				})
				if left > 0 && open() > 0 {
					t.Fatalf("%d items were not offered", open())
				}
			},
			"": func(t *rapid.T) {
				if got := q.AheadOf(now, priority.Lane{Tier: priority.Batch, Tenant: "new", Route: "a"}, load).Position; got != open()+1 {
					t.Fatalf("a lower tier is at %d behind %d items", got, open())
				}
			},
		})
	})
}
