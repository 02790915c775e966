package control

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/jobs"
)

// Drill fails every attempt on a model until it ends. Its end is a time, so that nothing has to be alive to end it.
type Drill struct {
	ID       string    `json:"id"`
	Model    string    `json:"model"`
	Started  jobs.Time `json:"started_at"`
	Ends     jobs.Time `json:"ends_at"`
	Stopped  bool      `json:"stopped,omitempty"` // early, at Ends
	Routes   []string  `json:"routes"`            // that use the model
	Warnings []string  `json:"warnings,omitempty"`
}

// Runs reports whether d has yet to end.
func (d Drill) Runs(now time.Time) bool { return jobs.At(now) < d.Ends }

// State is how far a drill has got.
type State string

// The states.
const (
	Running State = "running"
	Ended   State = "ended"
	Stopped State = "stopped"
)

// Report is a drill with its figures so far.
type Report struct {
	Drill
	State    State   `json:"state"`
	Final    bool    `json:"final"`
	Injected int64   `json:"injected"`
	Before   Figures `json:"before"`
	During   Figures `json:"during"`
}

// TallyOf gives what has been counted of d.
func (c *Controls) TallyOf(d Drill) (Tally, bool) {
	if t := c.Tallies[d.Model]; t.Drill == d.ID {
		return t, true
	}
	return Tally{Drill: d.ID}, false
}

// Report describes d as of now.
func (c *Controls) Report(now time.Time, d Drill) Report {
	t, _ := c.TallyOf(d)
	r := Report{Drill: d, State: Ended, Final: t.Final, Injected: t.Injected, Before: t.Before.Figures(), During: t.During.Figures()}
	if d.Stopped {
		r.State = Stopped
	} else if d.Runs(now) {
		r.State = Running
	}
	return r
}

// Reports describes each model's last drill, the newest first.
func (c *Controls) Reports(now time.Time) []Report {
	reports := []Report{}
	for _, d := range c.Drills {
		reports = append(reports, c.Report(now, d))
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Compare(b.ID, a.ID) })
	return reports
}

// Reach lists the routes that a drill of model would touch, and says what would be left with no model to answer.
func (c *Controls) Reach(now time.Time, cfg *config.Config, model string) (routes, exposed []string) {
	routes = []string{}
	standsIn := func(name string) bool { return name != model && !c.Drills[name].Runs(now) }
	for _, name := range slices.Sorted(maps.Keys(cfg.Routes)) {
		models := cfg.Routes[name].Reach()
		if !slices.Contains(models, model) {
			continue
		}
		if routes = append(routes, name); !slices.ContainsFunc(models, standsIn) {
			exposed = append(exposed, fmt.Sprintf("route %s has no fallback for %s", name, model))
		}
	}
	if len(routes) == 0 {
		exposed = append(exposed, fmt.Sprintf("%s is in no route, so it has no fallback", model))
	}
	return routes, exposed
}
