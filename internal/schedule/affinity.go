package schedule

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// cacheLife is how long providers keep a prompt that is not used again.
	cacheLife = 5 * time.Minute
	// sessionPatience is how long a session waits for the account that has its history cached.
	sessionPatience = 2 * time.Second
	// prefixPatience is short, since all traffic may share one prefix.
	prefixPatience = 250 * time.Millisecond
	// reportLag is how far the report of a stored response may trail the request that continues it.
	reportLag     = 50 * time.Millisecond
	maxAffinities = 200_000
)

// affinity remembers where a provider holds state: a cached prompt, or a stored response.
type affinity struct {
	places *simplelru.LRU[thread, place]
}

// thread is what ties one request to an earlier one. Beside tenant, one kind of tie is set.
type thread struct {
	tenant   string
	session  string
	route    string // of the session
	prefix   uint64
	model    *model // of the prefix
	response string
}

type place struct {
	model   *model
	account *account
	until   time.Time // zero for a stored response
	tokens  int64     // of a stored response, with its own history
}

func newAffinity() affinity {
	places, _ := simplelru.NewLRU[thread, place](maxAffinities, nil) // fails only for a size of zero
	return affinity{places}
}

func (f affinity) recall(now time.Time, t thread) place {
	if p, ok := f.places.Get(t); ok && (p.until.IsZero() || now.Before(p.until)) {
		return p
	}
	return place{}
}

func (f affinity) ofSession(now time.Time, spec *Brief) place {
	if spec.Session == "" {
		return place{}
	}
	return f.recall(now, thread{tenant: spec.Tenant, session: spec.Session, route: spec.Route})
}

// ofPrefix is by model: a prefix that all traffic shares must not keep it on a stand-in for ever.
func (f affinity) ofPrefix(now time.Time, spec *Brief, m *model) place {
	if spec.Prefix == 0 || len(m.accounts) == 1 {
		return place{}
	}
	return f.recall(now, thread{tenant: spec.Tenant, prefix: spec.Prefix, model: m})
}

func (f affinity) ofPrevious(spec *Brief) place {
	if spec.Previous == "" {
		return place{}
	}
	p, _ := f.places.Get(thread{tenant: spec.Tenant, response: spec.Previous})
	return p
}

// awaitsPrevious is until when work is held to learn where its previous response is stored.
func (f affinity) awaitsPrevious(spec *Brief) time.Time {
	until := spec.Created.Time().Add(reportLag)
	if spec.Previous == "" || f.ofPrevious(spec).account != nil || !spec.Deadline.Time().After(until) {
		return time.Time{}
	}
	return until
}

// rememberCache notes where an attempt runs. It does not wait for the outcome, which the caller's next
// request can overtake.
func (f affinity) rememberCache(now time.Time, a *attempt) {
	spec := &a.entry.Spec
	cached := place{model: a.model, account: a.account, until: now.Add(cacheLife)}
	if spec.Session != "" {
		f.places.Add(thread{tenant: spec.Tenant, session: spec.Session, route: spec.Route}, cached)
	}
	if spec.Prefix != 0 && len(a.model.accounts) > 1 {
		f.places.Add(thread{tenant: spec.Tenant, prefix: spec.Prefix, model: a.model}, cached)
	}
}

func (f affinity) rememberResponse(a *attempt, id string, tokens int64) {
	if id != "" {
		f.places.Add(thread{tenant: a.entry.Spec.Tenant, response: id}, place{model: a.model, account: a.account, tokens: tokens})
	}
}
