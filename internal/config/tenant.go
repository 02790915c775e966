package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/priority"
)

// DefaultTenant names the one tenant of a config that lists none.
const DefaultTenant = "default"

// Plan is a set of terms for tenants or their users. Zero means no bound.
type Plan struct {
	Name           string        `yaml:"-" json:"name,omitempty"`
	Limits         budget.Limits `yaml:"limits" json:"limits,omitzero" limits:"rpm rps rpd tpm tpd concurrency usd_per_day usd_per_month"`
	Session        Session       `yaml:"session" json:"session,omitzero"`
	MaxPriority    priority.Tier `yaml:"max_priority" json:"max_priority"`
	Routes         []string      `yaml:"routes" json:"routes,omitempty"` // routes and models; empty allows all
	OnLimit        OnLimit       `yaml:"on_limit" json:"on_limit,omitempty" default:"wait"`
	Upgrade        string        `yaml:"upgrade" json:"upgrade,omitempty"`
	Weight         float64       `yaml:"weight" json:"weight,omitempty" default:"1" check:"positive"`
	MaxQueued      int64         `yaml:"max_queued" json:"max_queued,omitempty" check:"positive"`
	MaxQueuedBytes Size          `yaml:"max_queued_bytes" json:"max_queued_bytes,omitempty" check:"positive"`
	SuspendOnAbuse Duration      `yaml:"suspend_on_abuse" json:"suspend_on_abuse,omitempty"` // 0: only flag it
}

// Session bounds one conversation or agent run.
type Session struct {
	Limits budget.Limits `yaml:"limits" json:"limits,omitzero" limits:"tokens rpm rps tpm concurrency"`
	TTL    Duration      `yaml:"ttl" json:"ttl,omitempty" default:"30m" check:"positive"`
}

// OnLimit is what happens to a live call that is over its plan's own limit.
type OnLimit string

// The values of on_limit.
const (
	Wait   OnLimit = "wait"
	Reject OnLimit = "reject"
)

// UnmarshalText reads the value in any letter case.
func (o *OnLimit) UnmarshalText(text []byte) error {
	value := OnLimit(strings.ToLower(string(text)))
	if value != Wait && value != Reject {
		return fmt.Errorf("unknown choice %.40q; use wait or reject", text)
	}
	*o = value
	return nil
}

// Tenant is a program that holds a key. Its fields are as they were written;
// Config.Terms joins them with its plan's.
type Tenant struct {
	Name           string        `yaml:"-" json:"name"`
	Key            Secret        `yaml:"key" json:"-" roles:"server dispatcher"`
	Plan           string        `yaml:"plan" json:"plan,omitempty"`
	Limits         budget.Limits `yaml:"limits" json:"limits,omitzero" limits:"rpm rps rpd tpm tpd concurrency usd_per_day usd_per_month"`
	Weight         float64       `yaml:"weight" json:"weight,omitempty" check:"positive"`
	MaxQueued      int64         `yaml:"max_queued" json:"max_queued,omitempty" check:"positive"`
	MaxQueuedBytes Size          `yaml:"max_queued_bytes" json:"max_queued_bytes,omitempty" check:"positive"`
	Users          *Users        `yaml:"users" json:"users,omitempty"`     // nil when it has none
	Webhook        string        `yaml:"webhook" json:"webhook,omitempty"` // for events that are no one job's
	WebhookSecret  Secret        `yaml:"webhook_secret" json:"-" roles:"server worker"`

	// HasWebhookSecret tells a role that does not get WebhookSecret whether the config has one.
	HasWebhookSecret bool `yaml:"-" json:"-"`
}

// Users says which plans a tenant may put its end users on.
type Users struct {
	DefaultPlan string   `yaml:"default_plan" json:"default_plan,omitempty"`
	Plans       []string `yaml:"plans" json:"plans,omitempty"`
}

// Terms gives what binds t: its plan, if any, with t's own limits, weight and
// queue bounds laid over it.
func (c *Config) Terms(t Tenant) Plan {
	p := c.Plans[t.Plan]
	p.Limits = overlay(p.Limits, t.Limits)
	p.OnLimit = cmp.Or(p.OnLimit, Wait)
	p.Weight = cmp.Or(t.Weight, p.Weight, 1)
	p.MaxQueued = cmp.Or(t.MaxQueued, p.MaxQueued)
	p.MaxQueuedBytes = cmp.Or(t.MaxQueuedBytes, p.MaxQueuedBytes)
	return p
}
