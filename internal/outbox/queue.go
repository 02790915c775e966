package outbox

import (
	"container/heap"
	"net/url"
	"slices"

	"github.com/weir/weir/jobs"
)

// The most tries in flight. Each is a fraction of the next, so that what hangs fills only its own.
const (
	perEndpoint = 64
	perHost     = 256
	perTenant   = 1024
	allWebhooks = 8192

	mailPerTenant = 4
	allMail       = 16
)

// bound names a set of deliveries, and how many of them may be tried at once.
type bound struct {
	tenant, place string
	size          int
}

// boundsOf lists d's bounds, narrowest first. The query is no part of an endpoint: it often names the job.
func boundsOf(d jobs.Delivery) []bound {
	if d.Channel == jobs.Email {
		return []bound{{d.Tenant, "", mailPerTenant}, {"", "", allMail}}
	}
	var host, path string
	if u, err := url.Parse(d.To); err == nil {
		host, path = u.Host, u.Path
	}
	return []bound{{d.Tenant, host + path, perEndpoint}, {d.Tenant, host, perHost}, {d.Tenant, "", perTenant}, {"", "", allWebhooks}}
}

// entry is one version of a pending delivery.
type entry struct {
	id     string
	seq    uint64
	due    jobs.Time
	bounds []bound
}

// gate is a bound that is in use.
type gate struct {
	running int
	waiting []*entry
}

// queue decides which deliveries to try. It does no I/O and reads no clock.
type queue struct {
	pending map[string]*entry // an entry held anywhere else is void once it is not here
	timed   byDue
	gates   map[bound]*gate
	ready   []*entry
	seen    uint64
	oldest  *entry // nil when not known
}

func newQueue(settled uint64) *queue {
	return &queue{pending: map[string]*entry{}, gates: map[bound]*gate{}, seen: settled}
}

// see takes a delivery's newest version.
func (q *queue) see(d jobs.Delivery) {
	q.seen = d.Seq
	if delete(q.pending, d.ID); d.State == jobs.DeliveryPending {
		e := &entry{id: d.ID, seq: d.Seq, due: d.Due, bounds: boundsOf(d)}
		q.pending[d.ID] = e
		heap.Push(&q.timed, e)
	}
}

// take gives the entries to try now, each to be released, and when the next is due (0 for never).
func (q *queue) take(now jobs.Time) (ready []*entry, next jobs.Time) {
	for len(q.timed) > 0 && q.timed[0].due <= now {
		q.admit(heap.Pop(&q.timed).(*entry))
	}
	if len(q.timed) > 0 {
		next = q.timed[0].due
	}
	ready, q.ready = q.ready, nil
	return ready, next
}

// admit readies e, or leaves it at its first full gate, where it takes no room from any other.
func (q *queue) admit(e *entry) {
	if q.pending[e.id] != e {
		return
	}
	for _, b := range e.bounds {
		if g := q.gates[b]; g != nil && g.running == b.size {
			g.waiting = append(g.waiting, e)
			return
		}
	}
	for _, b := range e.bounds {
		if q.gates[b] == nil {
			q.gates[b] = &gate{}
		}
		q.gates[b].running++
	}
	q.ready = append(q.ready, e)
}

// release frees e's room. The widest gate goes first, so that a busy endpoint cannot keep a tenant's room to itself.
func (q *queue) release(e *entry) {
	for _, b := range e.bounds {
		q.gates[b].running--
	}
	for _, b := range slices.Backward(e.bounds) {
		g := q.gates[b]
		for g.running < b.size && len(g.waiting) > 0 {
			first := g.waiting[0]
			g.waiting[0], g.waiting = nil, g.waiting[1:]
			q.admit(first)
		}
		if g.running == 0 {
			delete(q.gates, b)
		}
	}
}

// putOff has a released entry taken again later.
func (q *queue) putOff(e *entry, due jobs.Time) {
	e.due = due
	heap.Push(&q.timed, e)
}

// drop forgets an entry that the store no longer holds.
func (q *queue) drop(e *entry) {
	if q.pending[e.id] == e {
		delete(q.pending, e.id)
	}
}

// settled is the sequence up to which nothing is pending.
func (q *queue) settled() uint64 {
	if q.oldest == nil || q.pending[q.oldest.id] != q.oldest {
		q.oldest = nil
		for _, e := range q.pending {
			if q.oldest == nil || e.seq < q.oldest.seq {
				q.oldest = e
			}
		}
	}
	if q.oldest == nil {
		return q.seen
	}
	return q.oldest.seq - 1
}

type byDue []*entry

func (h byDue) Len() int { return len(h) }
func (h byDue) Less(i, j int) bool {
	return h[i].due < h[j].due || (h[i].due == h[j].due && h[i].seq < h[j].seq)
}
func (h byDue) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byDue) Push(e any)   { *h = append(*h, e.(*entry)) }
func (h *byDue) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
