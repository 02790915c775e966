package schedule

import (
	"cmp"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/providers"
)

const (
	// maxLost is how many workers may die under one job before it is taken to be what kills them.
	maxLost = 5
	// maxRefusals ends a job that gets nothing but 429s while others pass: some providers say no more
	// than that of a request that can never fit.
	maxRefusals = 25
	// probeYield lets other work go before work that failed as a probe, which may be at fault itself.
	probeYield = 100 * time.Millisecond
)

func (s *Scheduler) onOutcome(now time.Time, a *attempt, o *fleet.Outcome) {
	e, result := a.entry, &o.Result
	if result.Failure == nil && !o.Declined {
		a.account.successes++
		tokens := result.Usage.Input + result.Usage.Output
		s.queue.Correct(&e.item, float64(tokens))
		s.remember(now, a, result.ResponseID, tokens)
	}
	if !s.close(now, a, chargeFor(o), o) {
		return
	}
	switch {
	case o.Final && e.caller != nil:
		s.Forget(e)
	case o.Final:
		e.phase = ending
	case o.Declined && result.Sent && e.caller == nil, !o.Declined && result.Failure == nil:
		s.requeue(now, e, time.Time{}) // its worker was stopped before it could finish
	case o.Declined:
		e.past.calls--
		s.requeue(now, e, now.Add(recheck))
	default:
		s.onFailure(now, a, result.Failure)
	}
}

func chargeFor(o *fleet.Outcome) budget.Outcome {
	r := &o.Result
	charge := budget.Outcome{Result: budget.Failed, Usage: r.Usage, HasUsage: r.HasUsage, Readings: r.Readings}
	f := r.Failure
	switch {
	case !r.Sent:
		charge.Result = budget.NotSent
	case f == nil || r.Usage.Output > 0 || f.Class == providers.Cancelled:
		charge.Result = budget.Succeeded
	case throttled(f):
		charge.Result, charge.RetryAfter, charge.Kind = budget.RateLimited, f.RetryAfter, f.Limit
		charge.Ramp, charge.Daily = f.Class == providers.Ramp, f.Class == providers.DailyQuota
	}
	return charge
}

// throttled reports whether a failure only means "wait".
func throttled(f *providers.Failure) bool {
	return f.Class == providers.RateLimited || f.Class == providers.Ramp || f.Class == providers.DailyQuota
}

// onFailure decides what follows a failed attempt: an end, a wait, or another model, account or key.
func (s *Scheduler) onFailure(now time.Time, a *attempt, f *providers.Failure) {
	e, m, h := a.entry, a.model, a.entry.past
	progress := h.offended == a.account && h.successes != a.account.successes
	h.err, h.last, h.retrying, h.offended, h.notBefore = fleet.ErrorOf(f), m, false, nil, time.Time{}
	job, alone := e.caller == nil, len(a.route.models) == 1
	delay := s.retry.Delay(h.calls, f.RetryAfter)
	counts := true

	switch f.Class {
	case providers.BadKey, providers.NoCredit, providers.Cancelled:
		counts = false // the key's breaker keeps the next attempt away from it
	case providers.Unsupported:
		counts, h.barredModels = false, append(h.barredModels, m)
	case providers.NeverFits:
		h.barredAccounts = append(h.barredAccounts, a.account)
	case providers.ContextLength:
		h.barredModels, h.tooSmall = append(h.barredModels, m), cmp.Or(m.ContextWindow, e.Spec.Input)
	case providers.BadRequest, providers.ContentPolicy:
		// A new leader does not know which account stores a previous response, so it asks each.
		if f.Class == providers.ContentPolicy || e.Spec.Previous == "" || s.ofPrevious(&e.Spec).account != nil || len(m.accounts) == 1 {
			s.fail(e, h.err)
			return
		}
		counts, h.barredAccounts = false, append(h.barredAccounts, a.account)
	case providers.RateLimited, providers.Ramp, providers.DailyQuota:
		// Waiting is not failing: a 429 counts only when it gives no hope, by a hint or by others' success.
		h.refused++
		counts = (f.RetryAfter == 0 && f.Class != providers.DailyQuota && !progress) || (progress && h.refused > maxRefusals)
		if counts && job && alone && h.used == s.retry.Attempts-2 {
			delay = 2 * s.retry.Cap // the last attempt waits out a minute's window
		}
		h.offended, h.successes, h.notBefore = a.account, a.account.successes, now.Add(delay)
		h.strike(m, 1)
	case providers.Overloaded, providers.Unreachable:
		counts = !job // the provider is down, which is no fault of the job's
		h.retrying, h.notBefore = true, now.Add(delay)
		h.strike(m, strikesOut)
	case providers.Timeout:
		h.retrying, h.notBefore = true, now.Add(delay)
		if models, _ := s.candidates(now, e, a.route); len(models) > 1 {
			h.barredModels = append(h.barredModels, m)
		}
	default:
		h.retrying, h.notBefore = true, now.Add(delay)
		h.strike(m, 1)
	}
	if found, until, _ := m.ready(now); job && h.retrying && found == down {
		h.probes++
		counts, h.retrying = false, false
		h.notBefore = until.Add(time.Duration(min(h.probes, 20)) * probeYield)
	}
	if counts {
		if h.used++; h.used >= s.retry.Attempts {
			s.fail(e, h.err)
			return
		}
		s.journal(e)
	}
	s.requeue(now, e, time.Time{})
}

// onLost deals with an attempt whose worker will never report.
func (s *Scheduler) onLost(now time.Time, a *attempt) {
	e := a.entry
	if !s.close(now, a, budget.Outcome{Result: budget.Lost}, nil) {
		return
	}
	if e.caller != nil {
		// Only its front knows whether any of the answer went out. It finds out at its next check-in.
		s.Forget(e)
		return
	}
	if e.past.lost++; e.past.lost >= maxLost {
		s.fail(e, jobs.Errorf(jobs.CodeWorkerLost, "%d workers died while running this job, so it may be what kills them; check their logs and memory", maxLost))
		return
	}
	s.journal(e)
	s.requeue(now, e, time.Time{})
}
