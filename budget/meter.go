package budget

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"
)

const day = 24 * time.Hour

// forever stands for a wait with no end in sight, in seconds. It fits a Duration.
const forever = 365 * 24 * 3600.0

// meter mirrors one level in the store.
type meter struct {
	key    string
	kind   Kind
	limit  float64
	credit float64   // how far past limit takes may go
	rate   float64   // refill a second; 0 for a counter that resets at ends
	ends   time.Time // zero for a bucket
	share  bool      // counts the batch tier alone

	used float64
	at   time.Time

	quota  *Quota  // nil on an account
	held   float64 // reserved beyond what running calls are expected to use
	calls  int     // reservations not yet settled
	warned float64 // highest threshold reported

	pending    float64 // reserved since the last Flush
	delta      float64 // settled since the last Flush
	releasing  float64 // what the store will give back for holds ended since
	generation int     // the store's, when this was last read from it; 0 for never
	dirty      bool
	slot       int // index in the batch being built, while dirty
}

func (m *meter) drain(now time.Time) {
	if !now.After(m.at) {
		return
	}
	if m.rate > 0 && m.used > 0 {
		m.used = max(0, m.used-m.rate*now.Sub(m.at).Seconds())
	}
	m.at = now
}

// period is the time over which a kind's limit is counted.
func (k Kind) period() time.Duration {
	switch k {
	case RPS:
		return time.Second
	case RPD, TPD, USDPerDay:
		return day
	case USDPerMonth:
		return 31 * day
	default:
		return time.Minute
	}
}

func (k Kind) countsRequests() bool { return k == RPM || k == RPS || k == RPD }
func (k Kind) countsMoney() bool    { return k == USDPerDay || k == USDPerMonth }

func (l *Limits) of(k Kind) float64 {
	switch k {
	case RPM:
		return float64(l.RPM)
	case RPS:
		return float64(l.RPS)
	case RPD:
		return float64(l.RPD)
	case TPM:
		return float64(l.TPM)
	case ITPM:
		return float64(l.ITPM)
	case OTPM:
		return float64(l.OTPM)
	case TPD:
		return float64(l.TPD)
	case Tokens:
		return float64(l.Tokens)
	case USDPerDay:
		return l.USDPerDay
	case USDPerMonth:
		return l.USDPerMonth
	default:
		return float64(l.Concurrency)
	}
}

// burstRate is the refill of the Burst limit: the request rate, or else Burst a second.
func (l *Limits) burstRate() float64 {
	switch {
	case l.RPS > 0:
		return float64(l.RPS)
	case l.RPM > 0:
		return float64(l.RPM) / 60
	default:
		return float64(l.Burst)
	}
}

// periodEnd is the next midnight in zone, or for a monthly kind the next first of a month.
func periodEnd(now time.Time, k Kind, zone *time.Location) time.Time {
	year, month, date := now.In(zone).Date()
	if k == USDPerMonth {
		return time.Date(year, month+1, 1, 0, 0, 0, 0, zone)
	}
	return time.Date(year, month, date+1, 0, 0, 0, 0, zone)
}

// keyName makes free text safe and short enough to end a store key.
func keyName(name string) string {
	if len(name) > 96 {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return strconv.QuoteToASCII(name)
}

// seconds rounds up, so that a sleeper never wakes just short of its refill.
func seconds(s float64) time.Duration {
	if s <= 0 {
		return 0
	}
	return time.Duration(min(s, forever)*1e9) + 1
}

// Meter is the state of one limit, for usage reports and dashboards.
type Meter struct {
	Kind      Kind
	Limit     float64
	Used      float64       // running calls count at their expected size
	Remaining float64       // never negative
	Reset     time.Duration // until all of Limit is free again
	Learned   bool          // Limit comes from the provider, not the config
}

func (m *meter) report(now time.Time) Meter {
	used := max(0, m.used-m.held)
	out := Meter{Kind: m.kind, Limit: m.limit, Used: used, Remaining: max(0, m.limit-used)}
	if m.rate > 0 {
		out.Reset = seconds(used / m.rate)
	} else {
		out.Reset = max(0, m.ends.Sub(now))
	}
	return out
}

// slots counts calls in flight. It lives in the leader alone: a new leader
// counts again as it adopts the running calls.
type slots struct{ running int }

func (s slots) denial(scope Scope, limit float64) Denial {
	if limit <= 0 || float64(s.running)+1 <= limit {
		return Denial{}
	}
	return Denial{Scope: scope, Kind: Concurrency, Limit: limit, Need: 1}
}

func (s slots) report(limit float64) Meter {
	return Meter{Kind: Concurrency, Limit: limit, Used: float64(s.running), Remaining: max(0, limit-float64(s.running))}
}
