package outbox

import (
	"maps"
	"time"
)

// longestMailWait bounds the letters that a tenant can line up behind its rate.
const longestMailWait = 24 * time.Hour

// allowance spaces each tenant's letters: an hour's worth at once, and then evenly.
type allowance struct {
	gap   time.Duration
	clear map[string]time.Time // when the tenant's allowance will be whole again
}

func newAllowance(perHour int, saved map[string]time.Time) allowance {
	a := allowance{gap: time.Hour / time.Duration(max(perHour, 1)), clear: map[string]time.Time{}}
	maps.Copy(a.clear, saved)
	return a
}

// book counts one letter and gives how long it must wait. If that is too long it counts nothing.
func (a allowance) book(tenant string, now time.Time) (time.Duration, bool) {
	debt := max(a.clear[tenant].Sub(now), 0) + a.gap
	wait := max(debt-time.Hour, 0)
	if wait > longestMailWait {
		return 0, false
	}
	a.clear[tenant] = now.Add(debt)
	return wait, true
}

// snapshot gives what newAllowance needs to go on from here.
func (a allowance) snapshot(now time.Time) map[string]time.Time {
	maps.DeleteFunc(a.clear, func(_ string, at time.Time) bool { return at.Before(now) })
	return maps.Clone(a.clear)
}
