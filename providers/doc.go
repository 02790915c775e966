// Package providers makes one attempt at one LLM provider and says how it went.
//
// [Inspect] validates and measures a request once, when it arrives. The
// [Shape] it returns is enough to meter the request and, through
// [Type.Honours], to rule out models without the body. [Client.Call] then
// speaks the provider's wire format, answers in the caller's dialect, and
// reports usage, rate-limit readings and the [Class] of any failure.
//
// The package never retries or sleeps, and keeps nothing between calls but
// connections.
package providers
