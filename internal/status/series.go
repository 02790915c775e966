package status

import (
	"github.com/weir/weir/budget"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// Series is the course of accounts and tiers over a span of time. A point covers the step that starts
// at its time, and holds the worst of it. A step in which nothing went on has no point.
type Series struct {
	From        jobs.Time       `json:"from"`
	To          jobs.Time       `json:"to"`
	StepSeconds int             `json:"step_seconds"`
	Accounts    []AccountSeries `json:"accounts"`
	Tiers       []TierSeries    `json:"tiers"`
}

// AccountSeries is the points of the Account with that ID, oldest first.
type AccountSeries struct {
	ID     string         `json:"id"`
	Points []AccountPoint `json:"points"`
}

// AccountPoint is one step of an account. The numbers in its tags are part of the stored format.
type AccountPoint struct {
	At        jobs.Time    `json:"at" cbor:"-"`
	Calls     int64        `json:"calls" cbor:"1,keyasint,omitempty"`
	Throttled int64        `json:"throttled" cbor:"2,keyasint,omitempty"`
	Errors    int64        `json:"errors" cbor:"3,keyasint,omitempty"`
	Binding   budget.Kind  `json:"binding,omitempty" cbor:"4,keyasint,omitempty"` // for the longest, if any did
	Meters    []MeterPoint `json:"meters" cbor:"5,keyasint"`
}

// MeterPoint is the least that was left of a meter during a step.
type MeterPoint struct {
	Meter     budget.Kind `json:"meter" cbor:"1,keyasint"`
	Limit     int64       `json:"limit" cbor:"2,keyasint"`
	Remaining int64       `json:"remaining" cbor:"3,keyasint"` // by Weir's own level
	// Reported is what the provider itself said was left, and is absent if no response in the step said.
	Reported *int64 `json:"reported,omitempty" cbor:"4,keyasint,omitempty"`
	// ReportedLimit is the provider's limit, where that is not Limit.
	ReportedLimit int64 `json:"reported_limit,omitempty" cbor:"5,keyasint,omitempty"`
}

// TierSeries is the points of one tier, oldest first.
type TierSeries struct {
	Tier   priority.Tier `json:"tier"`
	Points []TierPoint   `json:"points"`
}

// TierPoint is the most of each during a step.
type TierPoint struct {
	At          jobs.Time `json:"at" cbor:"-"`
	Waiting     int64     `json:"waiting" cbor:"1,keyasint,omitempty"`
	Running     int64     `json:"running" cbor:"2,keyasint,omitempty"`
	WaitSeconds float64   `json:"wait_seconds" cbor:"3,keyasint,omitempty"`
}

// Frame is one step of everything. The numbers in its tags are part of the stored format.
type Frame struct {
	At       int64                     `cbor:"1,keyasint"` // in Unix seconds
	Accounts map[string]AccountPoint   `cbor:"2,keyasint,omitempty"`
	Tiers    [priority.Tiers]TierPoint `cbor:"3,keyasint"`
}

// Span asks for a Series.
type Span struct {
	From, To jobs.Time
	Points   int    // at most
	Account  string // "" for all
}
