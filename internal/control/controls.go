// Package control is what an operator has told a running Weir to do for a while: pauses and drills.
// It holds values and their arithmetic. The tenants' directory stores them, and the scheduler obeys them.
package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/jobs"
)

// Controls is all that is stored, whether or not its time has passed. It is never changed once made.
type Controls struct {
	Paused  map[Target]Pause
	Drills  map[string]Drill // the last of each model
	Tallies map[string]Tally // by model
}

// Target is a route or a tenant. One of the two is set.
type Target struct {
	Route  string `json:"route,omitempty"`
	Tenant string `json:"tenant,omitempty"`
}

func (t Target) String() string {
	if t.Route != "" {
		return "route " + t.Route
	}
	return "tenant " + t.Tenant
}

// Pause keeps a target's work from starting. The work is accepted, and waits.
type Pause struct {
	Target
	Reason string    `json:"reason,omitempty"`
	Since  jobs.Time `json:"since"`
	Until  jobs.Time `json:"until,omitzero"` // zero: until it is resumed
}

// Holds reports whether p has yet to end.
func (p Pause) Holds(now time.Time) bool { return p.Until == 0 || jobs.At(now) < p.Until }

// PauseOf gives the pause in force on a target.
func (c *Controls) PauseOf(now time.Time, t Target) (Pause, bool) {
	p, ok := c.Paused[t]
	return p, ok && p.Holds(now)
}

// Pauses lists those in force, routes first.
func (c *Controls) Pauses(now time.Time) []Pause {
	pauses := []Pause{}
	for _, p := range c.Paused {
		if p.Holds(now) {
			pauses = append(pauses, p)
		}
	}
	slices.SortFunc(pauses, func(a, b Pause) int { return cmp.Compare(a.String(), b.String()) })
	return pauses
}
