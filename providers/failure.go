package providers

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/budget"
)

// Class is a kind of failure. Failures of one class call for the same response.
type Class string

// The ways an attempt can fail.
const (
	RateLimited   Class = "rate_limited"   // wait, or use another account
	Ramp          Class = "ramp"           // traffic grew too fast, though under the limit
	DailyQuota    Class = "daily_quota"    // a daily meter is spent
	NeverFits     Class = "never_fits"     // the request alone is over a limit
	NoCredit      Class = "no_credit"      // the account's money or spend cap is used up
	BadKey        Class = "bad_key"        // 401 or 403
	Overloaded    Class = "overloaded"     // 503 or 529
	ServerError   Class = "server_error"   // other 5xx, a reset, a garbage 200, or a cut, stalled or malformed stream
	Unreachable   Class = "unreachable"    // no connection was made, so nothing was sent
	Timeout       Class = "timeout"        // no output came in time
	ContextLength Class = "context_length" // the prompt is over the model's window
	ContentPolicy Class = "content_policy" // the provider refused the content
	BadRequest    Class = "bad_request"    // any other 4xx, an unknown model included
	Unsupported   Class = "unsupported"    // this model cannot honour the request; another may
	InvalidOutput Class = "invalid_output" // the output breaks the requested schema
	Cancelled     Class = "cancelled"      // the context ended or Emit failed
)

// statusClientClosed is nginx's status for a caller that left.
const statusClientClosed = 499

// Failure is why an attempt gave no answer. No field holds the provider's key.
type Failure struct {
	Class Class
	// Status is the provider's error status. Where it sent none, as with a
	// timeout or an error inside a 200, it is the status that fits.
	Status        int
	Code, Message string // the provider's own, when it gave them
	// Body is the error in the caller's dialect, and word for word the
	// provider's when that is its dialect too.
	Body []byte
	// RetryAfter is 0 when the provider gave no hint, or one known to mislead.
	RetryAfter time.Duration
	Limit      budget.Kind // the meter that a 429 named, if any
}

func (f *Failure) Error() string { return fmt.Sprintf("%s (%d): %s", f.Class, f.Status, f.Message) }

// failure is one that Weir found, not one that the provider reported.
// [Client.Call] gives it a Body.
func failure(class Class, format string, args ...any) *Failure {
	f := &Failure{Class: class, Status: http.StatusBadGateway, Code: "provider_error", Message: fmt.Sprintf(format, args...)}
	switch class {
	case Unreachable:
		f.Code = "provider_unreachable"
	case Timeout:
		f.Status, f.Code = http.StatusGatewayTimeout, "provider_timeout"
	case InvalidOutput:
		f.Code = "invalid_output"
	case BadKey:
		f.Status, f.Code = http.StatusUnauthorized, "invalid_provider_key"
	case BadRequest:
		f.Status, f.Code = http.StatusBadRequest, codeInvalidField
	case Unsupported:
		f.Status, f.Code = http.StatusBadRequest, "unsupported_request"
	case Cancelled:
		f.Status, f.Code = statusClientClosed, "cancelled"
	}
	return f
}
