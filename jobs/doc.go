// Package jobs owns the job: what a producer submits, the one shape in which it is read back, the
// NATS subjects it travels on, and the JetStream streams that keep it until it has exactly one result.
package jobs
