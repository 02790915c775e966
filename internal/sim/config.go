// Package sim is an LLM provider that is as strict as the real ones: it speaks
// their wire formats, meters by their rules, refuses what they refuse and fails
// on demand. It is the judge of Weir's quota figures, so it imports nothing
// from the rest of Weir.
//
// A Server starts no background goroutine and reads only time.Now and timers,
// so it also runs inside testing/synctest, where it is its own http.RoundTripper.
package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Charging is the rule by which calls draw on token limits.
type Charging string

// The charging rules.
const (
	// UpFront takes the larger of max_tokens and a character estimate on
	// arrival and refunds nothing, as OpenAI does.
	UpFront Charging = "upfront"
	// OnUsage takes real input on arrival and output as it is generated, as Anthropic does.
	OnUsage Charging = "usage"
	// PerMinute adds a character estimate plus max_tokens to a counter that
	// resets each minute, and checks requests over a shorter window, as Azure does.
	PerMinute Charging = "window"
	// InputOnly takes real input and lets output go free, as Gemini does.
	InputOnly Charging = "input"
)

// Headers says what the rate-limit headers show.
type Headers string

// The header modes. The zero value shows the truth at the moment a call arrived.
const (
	HeadersOff     Headers = "off"     // none are sent
	HeadersStale   Headers = "stale"   // one reading is repeated for a minute
	HeadersUnknown Headers = "unknown" // limit -1, remaining -1, reset 0
	HeadersZero    Headers = "zero"    // every figure is 0
)

// Limits bound one account's use of one model. Zero means no limit.
type Limits struct {
	RPM, RPS, TPM, ITPM, OTPM, RPD, TPD int
	Concurrency                         int
}

// Latency is how long a call takes. The parts add up.
type Latency struct {
	Base           time.Duration // before the first token
	PerInputToken  time.Duration // before the first token
	PerOutputToken time.Duration
	// Min and Max bound a seeded uniform draw. A tenth of it passes before the first token.
	Min, Max time.Duration
}

// Neighbour is another program on the same account.
type Neighbour struct {
	Share float64 // of every limit, from 0 up to but not including 1
	// Bursty asks for four times the share in a seeded quarter of 3 s slots, and nothing between.
	Bursty bool
}

// Model overrides the Config for one model. A zero field inherits.
type Model struct {
	Limits        Limits
	Pool          string // models of one pool share their limits
	ContextWindow int
	Latency       Latency
}

// Account overrides the Config and the Model for one account. A zero field inherits.
type Account struct {
	Limits Limits
	Credit int
}

// Config describes a provider. The zero value is an instant OpenAI with no limits.
type Config struct {
	Type     Type
	Charging Charging // default: the Type's own
	Limits   Limits   // for each account and model
	Models   map[string]Model
	Accounts map[string]Account
	// Keys maps each accepted key to its account. When it is empty, every
	// caller is let in. The account of a key that names none is "default".
	Keys map[string]string

	// PerSecond also holds each per-minute limit to a sixtieth a second. Headers still show the minute.
	PerSecond bool
	// RequestWindow is the span over which PerMinute checks requests; default 10 s.
	RequestWindow time.Duration
	// FreeFailures stops refused calls from counting against request limits.
	FreeFailures bool
	// MaxQueued is how many calls VLLM and Ollama hold beyond their concurrency
	// before they answer 503; default no bound for VLLM and 512 for Ollama.
	MaxQueued int
	Headers   Headers
	Neighbour Neighbour

	Latency       Latency
	ChunkTokens   int           // tokens in a stream chunk; default 4
	ChunkInterval time.Duration // least time between stream chunks
	OutputTokens  int           // length of an answer that no directive steers; default 16

	ContextWindow int // zero means no limit
	Credit        int // tokens that each account may use; zero means no limit
	// CacheTTL turns on automatic prompt caching. Anthropic's cache_control
	// works without it, and then lasts five minutes.
	CacheTTL time.Duration

	Faults []Fault
	Record int // how many of the latest requests to keep for Requests
	Seed   uint64
}

// Validate reports every setting that New would refuse.
func (c Config) Validate() error {
	var errs []error
	if _, ok := c.Type.vendor(); !ok {
		errs = append(errs, fmt.Errorf("unknown type %q; use one of %v", c.Type, Types()))
	}
	if rules := []Charging{UpFront, OnUsage, PerMinute, InputOnly}; c.Charging != "" && !slices.Contains(rules, c.Charging) {
		errs = append(errs, fmt.Errorf("unknown charging rule %q; use one of %v", c.Charging, rules))
	}
	if modes := []Headers{HeadersOff, HeadersStale, HeadersUnknown, HeadersZero}; c.Headers != "" && !slices.Contains(modes, c.Headers) {
		errs = append(errs, fmt.Errorf("unknown header mode %q; use one of %v", c.Headers, modes))
	}
	if s := c.Neighbour.Share; !(s >= 0 && s < 1) {
		errs = append(errs, fmt.Errorf("the neighbour's share is %v; use a fraction from 0 to under 1, such as 0.4", s))
	}
	if min(c.MaxQueued, c.ChunkTokens, c.OutputTokens, c.ContextWindow, c.Credit, c.Record) < 0 ||
		min(c.RequestWindow, c.ChunkInterval, c.CacheTTL) < 0 {
		errs = append(errs, errors.New("a count or a duration is negative; use 0 for its default"))
	}
	errs = append(errs, c.Limits.validate(), c.Latency.validate())
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		if err := errors.Join(c.Models[name].Limits.validate(), c.Models[name].Latency.validate()); err != nil {
			errs = append(errs, fmt.Errorf("model %s: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Accounts)) {
		if err := c.Accounts[name].Limits.validate(); err != nil {
			errs = append(errs, fmt.Errorf("account %s: %w", name, err))
		}
	}
	for _, f := range c.Faults {
		errs = append(errs, f.validate())
	}
	return errors.Join(errs...)
}

func (l Limits) validate() error {
	if min(l.RPM, l.RPS, l.TPM, l.ITPM, l.OTPM, l.RPD, l.TPD, l.Concurrency) < 0 {
		return errors.New("a limit is negative; use 0 for no limit")
	}
	return nil
}

func (l Latency) validate() error {
	if min(l.Base, l.PerInputToken, l.PerOutputToken, l.Min) < 0 || l.Max < l.Min {
		return errors.New("latencies must not be negative, and the maximum must not be under the minimum")
	}
	return nil
}
