package schedule

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/degrade"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/providers/breaker"
	"github.com/weir/weir/providers/retry"
)

// catalog is the config's providers, models and routes, each with its running state.
type catalog struct {
	providers map[string]*provider
	models    map[string]*model
	routes    map[string]*route
	accounts  map[string]*account
	detours   map[string]*route // by lane
}

type provider struct {
	config.Provider
	breaker *breaker.Breaker
	keys    []*key
}

type key struct {
	index   int
	account string
	breaker *breaker.Breaker
}

type model struct {
	config.Model
	provider *provider
	price    budget.Price
	breaker  *breaker.Breaker
	retries  *retry.Budget
	accounts []*account
}

// account is one provider account's quota for one pool of models.
type account struct {
	meter     *budget.Account
	keys      []*key
	turn      int       // the key to try first
	heldIn    uint64    // the round in which an entry earlier in the order was found to be waiting for it
	heldUntil time.Time // and when that entry expects to fit
	successes uint64
}

type route struct {
	config.Route
	models []*model
	lane   string // its name in the queue
	home   *route // itself, unless it is one of another route's detours
	ladder *degrade.Ladder
	relief *relief // nil unless it is a home with steps in the config
}

// loadCatalog builds every configured route, and groups those that draw on one quota, since fair
// shares are of a quota.
func (s *Scheduler) loadCatalog() {
	s.catalog = catalog{providers: map[string]*provider{}, models: map[string]*model{}, routes: map[string]*route{}, accounts: map[string]*account{}, detours: map[string]*route{}}
	for name, cfg := range s.cfg.Providers {
		p := &provider{Provider: cfg, breaker: s.newBreaker("provider", name, config.Health{})}
		for i, k := range cfg.Keys {
			p.keys = append(p.keys, &key{index: i, account: k.Account, breaker: s.newBreaker("key", name+" key "+strconv.Itoa(i+1), config.Health{})})
		}
		s.providers[name] = p
	}
	names := slices.Concat(slices.Sorted(maps.Keys(s.cfg.Routes)), slices.Sorted(maps.Keys(s.cfg.Models)))
	joined := map[string]string{}
	root := func(m *model) string {
		pool := m.Provider + "/" + m.Pool
		for joined[pool] != "" {
			pool = joined[pool]
		}
		return pool
	}
	for _, name := range names {
		models := s.route(name).models
		for _, m := range models[1:] {
			if first, other := root(models[0]), root(m); first != other {
				joined[other] = first
			}
		}
	}
	for _, name := range names {
		s.queue.SetGroup(name, root(s.routes[name].models[0]))
		for _, detour := range s.loadSteps(s.routes[name]) {
			s.queue.SetGroup(detour.lane, root(detour.models[0]))
		}
	}
}

// route finds a route or a model's own route. With no config file they come into being on first use.
func (s *Scheduler) route(name string) *route {
	if r, ok := s.routes[name]; ok {
		return r
	}
	if r, ok := s.detours[name]; ok {
		return r
	}
	cfg, ok := s.cfg.Route(name)
	if !ok {
		return nil
	}
	r := &route{Route: cfg, lane: name, ladder: degrade.NewLadder(cfg.Degrade)}
	r.home = r
	for _, name := range cfg.Models {
		r.models = append(r.models, s.model(name))
	}
	s.routes[name] = r
	return r
}

func (s *Scheduler) model(name string) *model {
	if m, ok := s.models[name]; ok {
		return m
	}
	cfg, ok := s.cfg.Model(name)
	if !ok {
		return nil
	}
	p := s.providers[cfg.Provider]
	m := &model{Model: cfg, provider: p, breaker: s.newBreaker("model", name, cfg.Health), retries: retry.NewBudget(s.retry.Budget)}
	if cfg.Price != nil {
		m.price = *cfg.Price
	}
	for _, accountName := range p.Accounts() {
		id := strconv.Quote(p.Name) + strconv.Quote(accountName) + strconv.Quote(cfg.Pool)
		if s.accounts[id] == nil {
			s.accounts[id] = &account{
				meter: s.ledger.Account(id, p.Type.Rule(), cfg.LimitsFor(accountName)),
				keys:  slices.DeleteFunc(slices.Clone(p.keys), func(k *key) bool { return k.account != accountName }),
			}
		}
		m.accounts = append(m.accounts, s.accounts[id])
	}
	s.models[name] = m
	return m
}

func (m *model) accountOf(k *key) *account {
	return m.accounts[slices.IndexFunc(m.accounts, func(a *account) bool { return slices.Contains(a.keys, k) })]
}
