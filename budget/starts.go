package budget

import "time"

// shortWindow is the longest span over which a provider with fixed windows
// checks requests a minute, and a little for delays on the way.
const shortWindow = 10*time.Second + 30*time.Millisecond

// starts are the calls sent within the last shortWindow. Keeping to a sixth of
// the minute's limit in any such span is safe wherever the provider's begins.
type starts struct {
	calls  []start
	urgent int // of the highest tier
}

type start struct {
	at   time.Time
	tier int
}

func (s *starts) add(now time.Time, tier int) {
	s.calls = append(s.calls, start{now, tier})
	if tier == 0 {
		s.urgent++
	}
}

func (s *starts) advance(now time.Time) {
	for len(s.calls) > 0 && now.Sub(s.calls[0].at) >= shortWindow {
		if s.calls[0].tier == 0 {
			s.urgent--
		}
		s.calls = s.calls[1:]
	}
}

// startWait is the seconds until n more calls of a claim's tier have fitted the short window.
func (a *Account) startWait(now time.Time, c *Claim, n int) float64 {
	if !a.rule.FixedWindow {
		return 0
	}
	g := a.gauge(RPM, provider)
	if g == nil {
		return 0
	}
	size := max(1, int(g.limit/6))
	if now.Sub(a.higherActive(c)) < tierMemory {
		size -= min(2+a.starts.urgent/4, int(tierReserve*float64(size)))
	}
	// Of more calls than fit, only the latest matter.
	calls := a.starts.calls[max(0, len(a.starts.calls)-size):]
	over := len(calls) + n - 1 - size
	if over < 0 {
		return 0
	}
	freed := now
	if i := over % size; i < len(calls) {
		freed = calls[i].at
	}
	return freed.Sub(now).Seconds() + float64(over/size+1)*shortWindow.Seconds()
}
