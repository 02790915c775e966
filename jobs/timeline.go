package jobs

import "github.com/weir/weir/budget"

// Outcome is how an attempt ended: one of those below, or else the class of the provider's failure.
type Outcome string

// The outcomes that are not a provider's failure.
const (
	Running     Outcome = "running"
	Succeeded   Outcome = "succeeded"
	WorkerLost  Outcome = "worker_lost"
	Interrupted Outcome = "interrupted" // its worker was stopped, or its job was ended
)

// Attempt is one call to a provider, for operators' eyes only. The numbers in its tags are part of the
// stored format.
type Attempt struct {
	Number     int           `json:"number" cbor:"1,keyasint"`
	StartedAt  Time          `json:"started_at" cbor:"2,keyasint"`
	DurationMS int64         `json:"duration_ms" cbor:"3,keyasint,omitempty"`
	Model      string        `json:"model" cbor:"4,keyasint"`
	Account    string        `json:"account" cbor:"5,keyasint"`
	Worker     string        `json:"worker" cbor:"6,keyasint"`
	Outcome    Outcome       `json:"outcome" cbor:"7,keyasint"`
	Status     int           `json:"status,omitempty" cbor:"8,keyasint,omitempty"` // HTTP's, for a failure
	Error      string        `json:"error,omitempty" cbor:"9,keyasint,omitempty"`
	RetryAfter int64         `json:"retry_after_ms,omitempty" cbor:"10,keyasint,omitempty"`
	Limits     []LimitHeader `json:"limits,omitempty" cbor:"11,keyasint,omitempty"`
}

// LimitHeader is what a response's rate-limit headers said of one meter.
type LimitHeader struct {
	_         struct{}    `cbor:",toarray"`
	Meter     budget.Kind `json:"meter"`
	Limit     int64       `json:"limit"`     // 0 if they did not say
	Remaining int64       `json:"remaining"` // -1 if they did not say
	ResetMS   int64       `json:"reset_ms"`  // 0 if they did not say
}
