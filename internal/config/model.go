package config

import (
	"reflect"
	"slices"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/degrade"
	"github.com/weir/weir/providers"
)

// Provider is one API and the keys to it.
type Provider struct {
	Name       string         `yaml:"-"`
	Type       providers.Type `yaml:"type" check:"required"`
	BaseURL    string         `yaml:"base_url" url:"http https"` // with no trailing slash
	APIVersion string         `yaml:"api_version"`
	Keys       []Key          `yaml:"keys"` // never empty; a keyless provider has one with no secret
}

// Key is one credential. Keys of one account share its quota.
type Key struct {
	Secret  Secret `yaml:"secret" roles:"server worker run"`
	Account string `yaml:"account" default:"default" check:"required"`
}

// Accounts lists the accounts of p's keys, each once, in the keys' order.
func (p Provider) Accounts() []string {
	var names []string
	for _, k := range p.Keys {
		if !slices.Contains(names, k.Account) {
			names = append(names, k.Account)
		}
	}
	return names
}

// Model is one model of one provider.
type Model struct {
	Name          string             `yaml:"-"`
	Provider      string             `yaml:"provider" check:"required"`
	Upstream      string             `yaml:"upstream"`
	Limits        budget.Limits      `yaml:"limits" limits:"rpm rps rpd tpm itpm otpm tpd concurrency burst"`
	Accounts      map[string]Account `yaml:"accounts"`
	Pool          string             `yaml:"pool"` // within its provider
	ContextWindow int64              `yaml:"context_window" check:"positive"`
	Price         *budget.Price      `yaml:"price"`    // nil when unknown
	Timeouts      providers.Timeouts `yaml:"timeouts"` // zero where not configured
	Adapt         providers.Adapt    `yaml:"adapt"`
	Health        Health             `yaml:"health"`
}

// Account holds the limits in which one account differs from its model's.
type Account struct {
	Limits budget.Limits `yaml:"limits" limits:"rpm rps rpd tpm itpm otpm tpd concurrency burst"`
}

// Health holds a model's optional breaker signals. Zero turns a signal off.
type Health struct {
	TTFTP95       time.Duration `yaml:"ttft_p95"`
	TTFTRise      float64       `yaml:"ttft_rise"` // a factor over the usual p95
	MetricsURL    string        `yaml:"metrics_url" url:"http https"`
	KVCache       float64       `yaml:"kv_cache" check:"share"`
	GPUMemory     float64       `yaml:"gpu_memory" check:"share"`
	PrefixHitRate float64       `yaml:"prefix_hit_rate" check:"share"`
}

// LimitsFor gives m's limits with those of one account laid over them.
func (m Model) LimitsFor(account string) budget.Limits {
	return overlay(m.Limits, m.Accounts[account].Limits)
}

// overlay gives base with each limit that over sets replaced.
func overlay(base, over budget.Limits) budget.Limits {
	into := reflect.ValueOf(&base).Elem()
	for field, limit := range reflect.ValueOf(over).Fields() {
		if !limit.IsZero() {
			into.FieldByIndex(field.Index).Set(limit)
		}
	}
	return base
}

// Route is a list of interchangeable models, in order of preference.
type Route struct {
	Name         string         `yaml:"-"`
	Models       []string       `yaml:"models" check:"required"`
	SpillAfter   time.Duration  `yaml:"spill_after" check:"positive"`    // 0: move on only on failure
	MaxCostRatio float64        `yaml:"max_cost_ratio" check:"positive"` // 0: any price
	Degrade      degrade.Policy `yaml:"degrade"`
}

// Reach lists every model that the route's work can go to: its own, then those of its model step.
func (r Route) Reach() []string {
	if r.Degrade.Model == nil {
		return r.Models
	}
	return slices.Concat(r.Models, r.Degrade.Model.Use)
}

// Model finds a model by name.
func (c *Config) Model(name string) (Model, bool) {
	if c.AnyModel {
		provider, ok := c.owner(name)
		if !ok {
			return Model{}, false
		}
		return Model{Name: name, Provider: provider, Upstream: name, Pool: name}, true
	}
	m, ok := c.Models[name]
	return m, ok
}

// Route finds what a request's "model" names. A model gives a route of itself alone.
func (c *Config) Route(name string) (Route, bool) {
	if r, ok := c.Routes[name]; ok {
		return r, true
	}
	if _, ok := c.Model(name); !ok {
		return Route{}, false
	}
	return Route{Name: name, Models: []string{name}}, true
}
