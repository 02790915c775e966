// Package degrade decides what a request gets when demand passes supply: a smaller model, a trimmed
// request, a later answer, or one that no model wrote. It has no locks, I/O or goroutines, and is told
// the time.
//
// A [Policy] is a route's steps. [Policy.Allow] narrows them to those that one request may take, and a
// [Ladder] picks among those from the request's [Signals]. Only the overflow is degraded: work whose own
// wait is within a step's trigger stays as it is, so the preferred model always has a line to serve.
//
// [Trim.Apply], [Answer] and [Label] carry the steps out, in the caller's dialect.
package degrade
