package budget

import (
	"math"
	"time"
)

// Typical is a request that stands for all, in working out what limits allow.
type Typical struct {
	Input, Output, MaxOutput int64
	Latency                  time.Duration
	Price                    Price
}

// Rate is how many requests a second some limits allow in the long run, and which of them binds. With no
// limit it is infinite, and it is zero when one request is over a limit.
type Rate struct {
	PerSecond float64
	Kind      Kind
}

// Sustains gives the rate of a provider account that is charged by r.
func (r Rule) Sustains(limits Limits, t Typical) Rate {
	a := Account{rule: r, charge: r.Charge}
	return limits.sustain(t, a.amount)
}

// Sustains gives the rate of one of Weir's own caps.
func (l *Limits) Sustains(t Typical) Rate {
	return l.sustain(t, func(k Kind, one *tally) float64 { return one.onQuota(k) })
}

func (l *Limits) sustain(t Typical, charge func(Kind, *tally) float64) Rate {
	one := tally{requests: 1, cap: float64(t.MaxOutput), larger: float64(max(t.Input, t.MaxOutput))}
	one.measure(Usage{Input: t.Input, Output: t.Output}, t.Price)
	least := Rate{PerSecond: math.Inf(1)}
	consider := func(k Kind, perSecond float64) {
		if perSecond < least.PerSecond {
			least = Rate{perSecond, k}
		}
	}
	for _, k := range [...]Kind{RPS, RPM, TPM, ITPM, OTPM, RPD, TPD, USDPerDay, USDPerMonth} {
		switch limit, need := l.of(k), charge(k, &one); {
		case limit == 0:
		case need > limit:
			consider(k, 0)
		default:
			consider(k, limit/need/k.period().Seconds())
		}
	}
	if l.Concurrency > 0 {
		consider(Concurrency, float64(l.Concurrency)/t.Latency.Seconds())
	}
	if l.Burst > 0 {
		consider("burst", l.burstRate())
	}
	return least
}
