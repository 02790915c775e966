// Package capacity works out from a config alone what its limits allow, and where a fallback would fall short.
package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/config"
)

const (
	leastFallback = 0.3 // of the first model's rate
	muchDearer    = 2   // times the first model's cost
)

// Request is the typical request that a plan is for.
type Request struct {
	InputTokens    int64   `json:"input_tokens"`
	OutputTokens   int64   `json:"output_tokens"`
	MaxTokens      int64   `json:"max_tokens"`
	LatencySeconds float64 `json:"latency_seconds"`
}

// Plan is what a config allows.
type Plan struct {
	Request  Request   `json:"request"`
	Models   []Line    `json:"models"`
	Routes   []Line    `json:"routes"`
	Warnings []Warning `json:"warnings"`
}

// Line is one model or route, with its quota to itself.
type Line struct {
	Name   string   `json:"name"`
	Models []string `json:"models,omitempty"` // of a route: those that take its work while none has failed
	// Capacity is nil when no limit is configured, and so only the provider's headers will tell.
	*Capacity
	CostUSD *float64 `json:"cost_per_request_usd,omitempty"` // of a route: on its first model
}

// Capacity is a steady rate, and what it takes to reach it.
type Capacity struct {
	Binds             []string `json:"binds"` // such as "gpt-4o tpm"; several where accounts or models add up
	RequestsPerMinute float64  `json:"requests_per_minute"`
	TokensPerMinute   float64  `json:"tokens_per_minute"`
	// Concurrency is the rate times the latency, by Little's law. More calls than this at once only wait.
	Concurrency int64 `json:"useful_concurrency"`
	Workers     int64 `json:"workers"`
}

// Warning is something that is allowed, and probably not meant.
type Warning struct {
	Code    string `json:"code"`
	Route   string `json:"route,omitempty"`
	Model   string `json:"model"`
	Message string `json:"message"`
}

type planner struct {
	Plan
	cfg *config.Config
}

// supply is a rate, infinite if it is not known, and the limits that set it.
type supply struct {
	perSecond float64
	binds     []string
}

func (s *supply) add(perSecond float64, binds ...string) {
	s.perSecond += perSecond
	for _, limit := range binds {
		if !slices.Contains(s.binds, limit) {
			s.binds = append(s.binds, limit)
		}
	}
}

// Make plans cfg for a typical request.
func Make(cfg *config.Config, request Request) Plan {
	p := planner{Plan{Request: request, Models: []Line{}, Routes: []Line{}, Warnings: []Warning{}}, cfg}
	for _, name := range slices.Sorted(maps.Keys(cfg.Models)) {
		m := cfg.Models[name]
		line := p.line(name, m, p.supplyOf(m))
		if p.Models = append(p.Models, line); line.Capacity != nil && line.RequestsPerMinute == 0 {
			p.warn("request_exceeds_limit", "", m, "the typical request alone is over the limit %s, so it would be refused", line.Binds[0])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Routes)) {
		p.planRoute(cfg.Routes[name])
	}
	return p.Plan
}

func (p *planner) typical(m config.Model) budget.Typical {
	r := p.Request
	return budget.Typical{
		Input: r.InputTokens, Output: r.OutputTokens, MaxOutput: r.MaxTokens,
		Latency: time.Duration(r.LatencySeconds * float64(time.Second)), Price: *cmp.Or(m.Price, &budget.Price{}),
	}
}

func (p *planner) supplyOf(m config.Model) (s supply) {
	provider := p.cfg.Providers[m.Provider]
	for _, account := range provider.Accounts() {
		rate := provider.Type.Rule().Sustains(m.LimitsFor(account), p.typical(m))
		s.add(rate.PerSecond, m.Name+" "+string(rate.Kind))
	}
	return s
}

func (p *planner) costOf(m config.Model) *float64 {
	if m.Price == nil {
		return nil
	}
	return new(m.Price.Cost(budget.Usage{Input: p.Request.InputTokens, Output: p.Request.OutputTokens}))
}

// line holds s to the limits over everything, at m's price.
func (p *planner) line(name string, m config.Model, s supply) Line {
	if global := p.cfg.Limits.Sustains(p.typical(m)); global.PerSecond < s.perSecond {
		s = supply{global.PerSecond, []string{"global " + string(global.Kind)}}
	}
	line := Line{Name: name, CostUSD: p.costOf(m)}
	if !math.IsInf(s.perSecond, 1) {
		const slack = 1e-9 // so that rounding adds no call to a whole number of them
		calls := math.Ceil(s.perSecond*p.Request.LatencySeconds - slack)
		line.Capacity = &Capacity{
			Binds: s.binds, RequestsPerMinute: 60 * s.perSecond, TokensPerMinute: 60 * s.perSecond * float64(p.Request.InputTokens+p.Request.OutputTokens),
			Concurrency: int64(calls), Workers: int64(math.Ceil(calls / float64(p.cfg.Worker.Concurrency))),
		}
	}
	return line
}

func (p *planner) planRoute(r config.Route) {
	first := p.cfg.Models[r.Models[0]]
	total, used, pools := p.supplyOf(first), []string{first.Name}, map[[2]string]bool{{first.Provider, first.Pool}: true}
	for _, name := range r.Models[1:] {
		m := p.cfg.Models[name]
		if pool := [2]string{m.Provider, m.Pool}; p.checkFallback(r, first, m) && r.SpillAfter > 0 && !pools[pool] {
			s := p.supplyOf(m)
			total.add(s.perSecond, s.binds...)
			used, pools[pool] = append(used, name), true
		}
	}
	line := p.line(r.Name, first, total)
	line.Models = used
	p.Routes = append(p.Routes, line)
}

// checkFallback warns of m's shortcomings, and reports whether the route would send it the typical request.
func (p *planner) checkFallback(r config.Route, first, m config.Model) (usable bool) {
	usable = m.ContextWindow == 0 || p.Request.InputTokens+p.Request.MaxTokens <= m.ContextWindow
	if own, full := p.supplyOf(m).perSecond, p.supplyOf(first).perSecond; !math.IsInf(full, 1) && own < leastFallback*full {
		p.warn("small_fallback", r.Name, m, "has %.0f%% of the capacity of %s, so in an outage most work would wait; raise its limits, or add a model", math.Floor(100*own/full), first.Name)
	}
	if m.ContextWindow > 0 && m.ContextWindow < first.ContextWindow {
		p.warn("smaller_context", r.Name, m, "has a context window of %d tokens where %s has %d, so longer requests cannot go to it", m.ContextWindow, first.Name, first.ContextWindow)
	}
	switch own, usual := p.costOf(m), p.costOf(first); {
	case own == nil || usual == nil:
	case r.MaxCostRatio > 0 && *own > r.MaxCostRatio**usual:
		p.warn("dearer_fallback", r.Name, m, "costs $%.6f a request where %s costs $%.6f, which is over max_cost_ratio, so it would not be used", *own, first.Name, *usual)
		usable = false
	case *own > muchDearer**usual:
		p.warn("dearer_fallback", r.Name, m, "costs $%.6f a request where %s costs $%.6f; max_cost_ratio or a cap in USD bounds what an outage costs", *own, first.Name, *usual)
	}
	return usable
}

func (p *planner) warn(code, route string, m config.Model, format string, args ...any) {
	subject := "model " + m.Name + ": "
	if route != "" {
		subject = "route " + route + ": the fallback " + m.Name + " "
	}
	p.Warnings = append(p.Warnings, Warning{code, route, m.Name, subject + fmt.Sprintf(format, args...)})
}
