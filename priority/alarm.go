package priority

import "time"

// alarm ends a sleep. It rings at the start of the first round at or after its time.
type alarm struct {
	slot
	at   time.Time
	ring func()
}

func (a *alarm) before(o *alarm) bool { return a.at.Before(o.at) }

func (q *Queue[T]) schedule(at time.Time, ring func()) *alarm {
	a := &alarm{at: at, ring: ring}
	q.alarms.set(a, true)
	return a
}

func (q *Queue[T]) cancel(a *alarm) {
	if a != nil {
		q.alarms.set(a, false)
	}
}

func (q *Queue[T]) ringAlarms(now time.Time) {
	for len(q.alarms) > 0 && !q.alarms[0].at.After(now) {
		a := q.alarms[0]
		q.cancel(a)
		a.ring()
	}
}

// snooze keeps an attached item out of its lane until the given time.
func (q *Queue[T]) snooze(it *Item[T], until time.Time) {
	it.state = snoozing
	q.snoozed[it] = q.schedule(until, func() {
		delete(q.snoozed, it)
		q.enter(it)
	})
}
