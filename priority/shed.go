package priority

// Each queued item is on two lists in order of age: its tier's, and its tenant's in that tier.
const (
	ofTier = iota
	ofTenant
)

type links[T any] struct{ older, newer *Item[T] }

// holding is the queued items of one tier, or of one tenant in it.
type holding[T any] struct {
	slot
	owner          *party[T]
	oldest, newest *Item[T]
	count          int
}

func (h *holding[T]) before(o *holding[T]) bool { return h.count > o.count }

// join makes two items of a list neighbours; nil stands for the list's end.
func (h *holding[T]) join(list int, older, newer *Item[T]) {
	if older != nil {
		older.links[list].newer = newer
	} else {
		h.oldest = newer
	}
	if newer != nil {
		newer.links[list].older = older
	} else {
		h.newest = older
	}
}

func (q *Queue[T]) holdingsOf(it *Item[T]) [2]*holding[T] {
	tier := it.lane.tier
	return [2]*holding[T]{ofTier: &q.tiers[tier], ofTenant: &it.lane.parent.account.owner.holdings[tier]}
}

// enlist counts an item as queued. One that has had an attempt is the last to be shed.
func (q *Queue[T]) enlist(it *Item[T], attempted bool) {
	for list, h := range q.holdingsOf(it) {
		older, newer := h.newest, (*Item[T])(nil)
		if attempted {
			older, newer = nil, h.oldest
		}
		h.join(list, older, it)
		h.join(list, it, newer)
	}
	q.count(it, 1)
}

func (q *Queue[T]) delist(it *Item[T]) {
	for list, h := range q.holdingsOf(it) {
		h.join(list, it.links[list].older, it.links[list].newer)
		it.links[list] = links[T]{}
	}
	q.count(it, -1)
}

func (q *Queue[T]) count(it *Item[T], n int) {
	h := q.holdingsOf(it)
	h[ofTier].count += n
	h[ofTenant].count += n
	q.largest[it.lane.tier].set(h[ofTenant], h[ofTenant].count > 0)

	r := it.lane.route
	if r.count == 0 {
		q.list(r)
	}
	if r.count += n; r.count == 0 {
		q.unlist(r)
	}
}

// Newest is the item to shed first from a tier, or nil: tenant's, or anyone's if tenant is "".
// Items that came back through Return count as the oldest.
func (q *Queue[T]) Newest(tier Tier, tenant string) *Item[T] { return q.holding(tier, tenant).newest }

// Largest is the tenant with the most items queued in a tier, and how many; zero if the tier is empty.
func (q *Queue[T]) Largest(tier Tier) (tenant string, items int) {
	if h := q.largest[tier]; len(h) > 0 {
		return h[0].owner.name, h[0].count
	}
	return "", 0
}

// Len is the number of queued items, asleep or not.
func (q *Queue[T]) Len() int { return q.LenTenant("") }

// LenTier is the number of items queued in a tier: tenant's, or everyone's if tenant is "".
func (q *Queue[T]) LenTier(tier Tier, tenant string) int { return q.holding(tier, tenant).count }

// LenTenant is the number of items that a tenant has queued.
func (q *Queue[T]) LenTenant(tenant string) (n int) {
	for tier := range Tier(Tiers) {
		n += q.LenTier(tier, tenant)
	}
	return n
}

// LenRoute is the number of items queued on a route.
func (q *Queue[T]) LenRoute(route string) int {
	if r := q.routes[route]; r != nil {
		return r.count
	}
	return 0
}

func (q *Queue[T]) holding(tier Tier, tenant string) holding[T] {
	if tenant == "" {
		return q.tiers[tier]
	}
	if p := q.parties[partyID[T]{name: tenant}]; p != nil {
		return p.holdings[tier]
	}
	return holding[T]{}
}
