package sim

import "time"

// Tollgate is the metering of one account without the server around it, for a caller that models the
// calls themselves and needs millions. It is told the time, and is not safe for concurrent use.
type Tollgate struct {
	server *Server
	quota  *quota
}

// NewTollgate meters cfg.Limits as a server with cfg would.
func NewTollgate(cfg Config, now time.Time) *Tollgate {
	s := New(cfg)
	return &Tollgate{s, s.newQuota(&call{}, "", now)}
}

// Enter charges a call as it arrives, or refuses it and says how long it should wait.
func (t *Tollgate) Enter(now time.Time, input, maxTokens int) (admitted bool, wait time.Duration) {
	price := t.server.arrivalCost(&call{input: input, chars: 4 * input, maxTokens: maxTokens, choices: 1})
	t.quota.arrive(now)
	if no := t.quota.check(price); no != nil {
		t.quota.countFailure()
		return false, no.wait
	}
	t.quota.draw(now, price)
	return true, 0
}

// Generate charges output, if the provider charges it as it is produced.
func (t *Tollgate) Generate(now time.Time, tokens int) {
	if t.server.cfg.Charging == OnUsage {
		t.quota.draw(now, cost{allTokens: float64(tokens), outputTokens: float64(tokens)})
	}
}

// Headers shows each limit, by its config key, as the latest call to Enter left it.
func (t *Tollgate) Headers(show func(name string, limit, remaining int, reset time.Duration)) {
	levels := t.quota.read()
	for _, m := range t.quota.meters {
		r := levels.of[m.kind]
		show(m.name, r.limit, r.remaining, r.reset)
	}
}
