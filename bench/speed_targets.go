package main

import (
	"fmt"
	"time"
)

// The targets of the speed section.
const (
	liveOverPeer     = 4.0 // times the faster peer's throughput
	addedOverPeer    = 0.5 // of the faster peer's added latency
	jobsOverPeer     = 3.0
	publishOverStore = 0.7 // of the rate at which NATS alone stores
	fleetOverServe   = 0.7
)

// added is the whole latency if the provider alone could not be measured.
func (t speedTable) added(r pathResult) (p50, p99 time.Duration) {
	var alone loadResult
	if all := t.yardsticks[direct]; all != nil {
		alone = all[0].one
	}
	return r.one.p50 - alone.p50, r.one.p99 - alone.p99
}

// judge gives the cells Measured, Target and Met. Each figure is set against the best that any yardstick had for it.
func (t speedTable) judge(p path, r pathResult, failures int) []string {
	atMost := fmt.Sprintf(", at %s clients", count(t.many))
	against, least, yardstick, besides := t.yardsticks[peer], jobsOverPeer, "the faster peer", atMost
	switch {
	case p.fleetOf != "":
		against, least, yardstick, besides = t.served[p.fleetOf], fleetOverServe, serve.String(), ""
	case p.role == weirLive:
		least, besides = liveOverPeer, fmt.Sprintf(", ≤ %g× its added p50 and p99", addedOverPeer)
	case p.role == weirPublished:
		against, least, yardstick = t.yardsticks[storeOnly], publishOverStore, "NATS alone"
	}
	target := fmt.Sprintf("≥ %g× %s%s", least, yardstick, besides)
	if t.untargeted {
		target = "none; against " + yardstick
	}
	if against == nil {
		return []string{blank, target, t.noVerdict()}
	}
	var some, many float64
	best50, best99 := callTimeout, callTimeout
	for _, y := range against {
		p50, p99 := t.added(y)
		some, many, best50, best99 = max(some, y.some.perSecond), max(many, y.many.perSecond), min(best50, p50), min(best99, p99)
	}
	some, many = r.some.perSecond/some, r.many.perSecond/many
	measured, met := fmt.Sprintf("%.2f× and %.2f×", some, many), failures == 0 && many >= least && (besides == atMost || some >= least)
	if p.role == weirLive && p.fleetOf == "" {
		p50, p99 := t.added(r)
		if p50 < 0 {
			return []string{"faster than the provider alone: the machine was busy", target, t.noVerdict()}
		}
		measured += fmt.Sprintf("; %.2f× and %.2f×", p50.Seconds()/best50.Seconds(), p99.Seconds()/best99.Seconds())
		met = met && p50.Seconds() <= addedOverPeer*best50.Seconds() && p99.Seconds() <= addedOverPeer*best99.Seconds()
	}
	if t.untargeted {
		return []string{measured, target, t.noVerdict()}
	}
	return []string{measured, target, t.verdict(met)}
}
