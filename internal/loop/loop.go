// Package loop is the two ways in which Weir's loops wait.
package loop

import (
	"context"
	"time"
)

// Pause reports whether d passed before ctx ended.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Raise wakes whoever waits on signal, without ever blocking. With a buffer of one, signals that come
// while the loop is busy count as one.
func Raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
