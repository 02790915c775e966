package schedule

import (
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// prospect is an entry's expected wait, and what makes it wait.
type prospect struct {
	expected, p95 time.Duration
	position      int
	owner         string // whose limit binds: a model's name, or a scope
	scope         budget.Scope
	kind          budget.Kind
	blocked       jobs.Blockage
}

func (p *prospect) consider(other prospect) {
	p95 := max(p.p95, other.p95)
	if other.expected > p.expected {
		*p = other
	}
	p.p95 = p95
}

func (p prospect) wait() *jobs.Wait {
	round := func(d time.Duration) float64 { return math.Round(d.Seconds()*100) / 100 }
	w := &jobs.Wait{ExpectedSeconds: round(p.expected), AtMostSeconds: round(max(p.p95, p.expected)), Position: p.position, Blocked: p.blocked}
	if p.kind != "" {
		w.Limit = p.owner + " " + string(p.kind)
	}
	return w
}

// Quote gives the wait that work would get if it were submitted now.
func (s *Scheduler) Quote(now time.Time, spec *jobs.Spec) *jobs.Wait {
	e := &Entry{Spec: *spec}
	ahead := s.aheadOfNew(now, e)
	return s.forecast(now, e, &ahead).wait()
}

func (s *Scheduler) aheadOfNew(now time.Time, e *Entry) priority.Ahead {
	r := s.route(e.Spec.Route)
	if r == nil {
		return priority.Ahead{}
	}
	m := r.models[0]
	return s.queue.AheadOf(now, laneOf(&e.Spec), m.accounts[0].meter.Load(s.claim(&e.Spec, nil, m, m.accounts[0]).Size))
}

// forecast is an entry's wait behind what is ahead of it, by the meters that will admit it.
func (s *Scheduler) forecast(now time.Time, e *Entry, ahead *priority.Ahead) prospect {
	r := s.route(e.Spec.Route)
	if r == nil {
		return prospect{}
	}
	models, _ := s.candidates(now, e, r)
	if len(models) == 0 {
		return prospect{position: ahead.Position}
	}
	up := slices.DeleteFunc(slices.Clone(models), func(m *model) bool { return m.outage(now).blocked != "" })
	var p prospect
	if len(up) == 0 {
		p = s.forecastOn(now, e, models[:1], ahead)
		out := soonestBack(now, models)
		p.expected, p.p95, p.blocked = p.expected+out.expected, p.p95+out.expected, out.blocked
	} else {
		p = s.forecastOn(now, e, up[:1], ahead)
		for n := 2; n <= len(up) && r.SpillAfter > 0 && p.expected > r.SpillAfter; n++ {
			p = s.forecastOn(now, e, up[:n], ahead)
		}
	}
	claim := s.claim(&e.Spec, nil, models[0], models[0].accounts[0])
	for i, q := range s.quotasOf(&e.Spec) {
		if q != nil {
			own := prospect{scope: [...]budget.Scope{budget.Global, budget.Tenant, budget.User, budget.Session}[i]}
			own.owner = string(own.scope)
			own.expected, own.p95, own.kind = q.Forecast(now, claim, [...]budget.Load{ahead.Load, ahead.Tenant, ahead.User, {}}[i], budget.Load{})
			p.consider(own)
		}
	}
	switch {
	case s.storeAway:
		p.blocked = jobs.BudgetStoreDown
	case len(s.workers) == 0:
		p.blocked = jobs.NoWorkers
	}
	p.position = ahead.Position
	return p
}

// forecastOn is the wait if all the accounts of models share the work ahead by their speed.
func (s *Scheduler) forecastOn(now time.Time, e *Entry, models []*model, ahead *priority.Ahead) prospect {
	type part struct {
		prospect
		model   *model
		account *account
	}
	var parts []part
	speed := 0.0
	for _, m := range models {
		for _, a := range m.accounts {
			if _, found, _ := a.readyKey(now); found == down && len(m.accounts) > 1 {
				continue
			}
			p := s.forecastAccount(now, e, m, a, ahead, 1)
			if p.expected == 0 {
				return p
			}
			parts, speed = append(parts, part{p, m, a}), speed+1/p.expected.Seconds()
		}
	}
	if len(parts) == 1 {
		return parts[0].prospect
	}
	var pooled prospect
	for i, whole := range parts {
		share := 1 / whole.expected.Seconds() / speed
		p := s.forecastAccount(now, e, whole.model, whole.account, ahead, share)
		if i == 0 {
			pooled = prospect{owner: whole.owner, scope: whole.scope, kind: whole.kind}
		}
		pooled.expected += time.Duration(share * float64(p.expected))
		pooled.p95 += time.Duration(share * float64(p.p95))
	}
	return pooled
}

func (s *Scheduler) forecastAccount(now time.Time, e *Entry, m *model, a *account, ahead *priority.Ahead, share float64) prospect {
	p := prospect{owner: m.Name, scope: budget.Model}
	claim := s.claim(&e.Spec, nil, m, a)
	p.expected, p.p95, p.kind = s.ledger.Forecast(now, claim, ahead.Load.Scale(share), ahead.Arriving.Scale(share))
	if p.expected > 0 && ahead.MinShare > 0 {
		// However much urgent work comes, the tier advances at its guaranteed share.
		expected, p95, _ := s.ledger.Forecast(now, claim, ahead.Tier.Add(a.meter.Load(claim.Size)).Scale(share/ahead.MinShare), budget.Load{})
		p.expected, p.p95 = min(p.expected, expected), min(p.p95, p95)
	}
	return p
}

// hopeless refuses new work that could not start in time, so that it does not wait to be told.
func (s *Scheduler) hopeless(now time.Time, e *Entry) *jobs.Error {
	r := s.route(e.Spec.Route)
	models, refusal := s.candidates(now, e, r)
	if refusal != nil {
		return refusal
	}
	q := s.quotasOf(&e.Spec)
	denial := s.ledger.Check(now, s.claim(&e.Spec, q[:], models[0], models[0].accounts[0]))
	if denial.Denied() && denial.Scope != budget.Model && s.refusesNow(e, denial) {
		return s.overQuota(now, &e.Spec, denial)
	}
	ahead := s.aheadOfNew(now, e)
	ahead.Arriving = budget.Load{} // what has not come yet is no ground for a refusal
	p := s.forecast(now, e, &ahead)
	if p.expected <= max(e.Spec.Deadline.Time().Sub(now), 0) || p.blocked != "" || denial.Never {
		return nil // the round has the last word on the last two
	}
	refusal = s.waitTooLong(now, e, p)
	refusal.Message = "it would wait about " + p.expected.Round(100*time.Millisecond).String() + " for " + refusal.Message
	return refusal
}

// tooLate is why an entry did not start by its deadline.
func (s *Scheduler) tooLate(now time.Time, e *Entry) *jobs.Error {
	if last := e.lastError(); last != nil && e.caller != nil {
		return last
	}
	ahead := s.queue.Ahead(now, &e.item)
	refusal := s.waitTooLong(now, e, s.forecast(now, e, &ahead))
	refusal.Message = "it could not start for " + refusal.Message
	if e.caller == nil {
		refusal.Code, refusal.Wait = jobs.CodeExpired, nil
	}
	if last := e.lastError(); last != nil {
		refusal.Message += " Its last attempt failed: " + last.Message
	}
	return refusal
}

// waitTooLong has a message that completes a sentence ending in "for".
func (s *Scheduler) waitTooLong(now time.Time, e *Entry, p prospect) *jobs.Error {
	wait, cause, remedy := p.wait(), "want of a free worker", "raise max_wait_seconds"
	if wait.Blocked != "" {
		cause = "the reason " + string(wait.Blocked)
	} else if wait.Limit != "" {
		cause = "the limit " + wait.Limit
	}
	if e.caller != nil {
		remedy = "raise Weir-Max-Wait or the SDK's timeout, submit it as a job"
	}
	patience := e.Spec.Deadline.Time().Sub(e.Spec.Created.Time())
	refusal := jobs.Errorf(jobs.CodeWaitTooLong, "%s, and it may wait only %s; %s, or send it again later.", cause, patience, remedy)
	refusal.Wait = wait
	if p.kind == "" {
		return refusal
	}
	refusal.Overrun = &jobs.Overrun{Scope: string(p.scope), Meter: string(p.kind), ResetAfterMS: p.expected.Milliseconds()}
	for _, m := range s.metersOf(now, e, p) {
		if m.Kind == p.kind {
			refusal.Limit, refusal.Remaining = refusal.Limit+m.Limit, refusal.Remaining+m.Remaining
		}
	}
	if p.scope != budget.Model && p.scope != budget.Global {
		refusal.Code, refusal.Status = jobs.CodeQuota, http.StatusTooManyRequests
		if upgrade := s.planOf(&e.Spec, p.scope).Upgrade; upgrade != "" {
			refusal.Message += " " + upgrade
		}
	}
	return refusal
}

func (s *Scheduler) metersOf(now time.Time, e *Entry, p prospect) (meters []budget.Meter) {
	if i := slices.Index([]budget.Scope{budget.Global, budget.Tenant, budget.User, budget.Session}, p.scope); i >= 0 {
		return s.quotasOf(&e.Spec)[i].Meters(now)
	}
	for _, a := range s.model(p.owner).accounts {
		meters = append(meters, a.meter.Meters(now)...)
	}
	return meters
}
