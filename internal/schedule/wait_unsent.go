package schedule

import "github.com/weir/weir/priority"

// addUnsent puts n pieces of work like e ahead of it, as the rest of a batch is ahead of its last line.
func (s *Scheduler) addUnsent(ahead *priority.Ahead, e *Entry, n int) {
	r := s.route(e.Spec.Route)
	if r == nil || n == 0 {
		return
	}
	m := r.models[0]
	load := m.accounts[0].meter.Load(s.claim(&e.Spec, nil, m, m.accounts[0]).Size).Scale(float64(n))
	ahead.Position += n
	ahead.Load, ahead.Tier = ahead.Load.Add(load), ahead.Tier.Add(load)
	ahead.Tenant, ahead.User = ahead.Tenant.Add(load), ahead.User.Add(load)
}
