package priority

import "time"

// party is a tenant or a user, across all tiers and routes. It exists while it has an account.
type party[T any] struct {
	partyID[T]
	accounts []*account[T]

	paced  int // takes until it is paced no longer
	asleep bool
	heldAt Tier // the tier of the item that put it to sleep
	alarm  *alarm
}

type partyID[T any] struct {
	tenant *party[T] // nil for a tenant
	name   string
}

// party returns a user of tenant, or a tenant if tenant is nil, new if need be.
func (q *Queue[T]) party(tenant *party[T], name string) *party[T] {
	id := partyID[T]{tenant, name}
	p := q.parties[id]
	if p == nil {
		p = &party[T]{partyID: id}
		q.parties[id] = p
	}
	return p
}

// lookup returns a tenant and one of its users, each nil if unknown.
func (q *Queue[T]) lookup(tenant, user string) (t, u *party[T]) {
	if t = q.parties[partyID[T]{name: tenant}]; t != nil {
		u = q.parties[partyID[T]{t, user}]
	}
	return t, u
}

// release forgets p if its last account has closed.
func (q *Queue[T]) release(p *party[T]) {
	if len(p.accounts) == 0 {
		q.cancel(p.alarm)
		delete(q.parties, p.partyID)
	}
}

// Wake ends a hold on tenant and a hold on that user of it, if there are any.
func (q *Queue[T]) Wake(tenant, user string) {
	t, u := q.lookup(tenant, user)
	q.wake(t)
	q.wake(u)
}

func (q *Queue[T]) wake(p *party[T]) {
	if p != nil && p.asleep {
		q.cancel(p.alarm)
		q.setAsleep(p, false)
	}
}

func (q *Queue[T]) hold(p *party[T], tier Tier, until time.Time) {
	p.heldAt, p.alarm, p.paced = tier, nil, pacedTakes
	if !until.IsZero() {
		p.alarm = q.schedule(until, func() { q.wake(p) })
	}
	q.setAsleep(p, true)
}

func (q *Queue[T]) setAsleep(p *party[T], asleep bool) {
	p.asleep = asleep
	sign := 1.0
	if asleep {
		sign = -1
	}
	for _, a := range p.accounts {
		q.review(a)
		q.adjust(a.parent, a.backlog.times(sign))
		for _, b := range a.branches {
			b.relink()
		}
	}
}
