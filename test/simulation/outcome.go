package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// rule names an invariant.
type rule string

const (
	oneResult     rule = "one result a job"
	noSecondCall  rule = "no second call without cause"
	reserved      rule = "every call holds a reservation"
	noLeak        rule = "only running work holds a reservation or slot"
	providerLimit rule = "no overspend of a provider's limit"
	tenantLimit   rule = "no overspend of a tenant's or user's limit"
	moneyLimit    rule = "no overspend of money"
	freeLanes     rule = "a blocked lane blocks no other"
	urgentFirst   rule = "urgent work first"
	breakersHold  rule = "breakers stop calls"
	wholeState    rule = "a new leader's state is whole"
	noPanic       rule = "no panic, error or endless round"
)

type violation struct {
	rule            rule
	at              time.Duration
	detail, command string
}

func (v *violation) Error() string {
	return fmt.Sprintf("BROKEN at %s: %s: %s\nTo replay it, with -v for every event:\n\t%s", v.at, v.rule, v.detail, v.command)
}

// tally counts by name.
type tally map[string]int64

func (t tally) String() string {
	parts := make([]string, 0, len(t))
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, name+" "+humanize.Comma(t[name]))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

// outcome is what a run did.
type outcome struct {
	simulated                       time.Duration
	jobs, calls, repeats, overQuota int64
	results, faults                 tally
	checked                         tally // how often the rarer checks had something to judge
	digest                          digest
	broken                          *violation
}

func newOutcome() outcome { return outcome{results: tally{}, faults: tally{}, checked: tally{}} }

func (o *outcome) String() string {
	return fmt.Sprintf("simulated   %s\njobs        %s\nresults     %s\ncalls       %s, of which %s repeated one that a fault had caught, and %s were over the provider's limit\n"+
		"faults      %s\nchecked     %s\ndigest      %016x\n",
		o.simulated.Round(time.Second), humanize.Comma(o.jobs), o.results, humanize.Comma(o.calls), humanize.Comma(o.repeats), humanize.Comma(o.overQuota),
		o.faults, o.checked, uint64(o.digest))
}

// digest is a running hash of every event, in the manner of FNV but a word at a time.
type digest uint64

func (d *digest) add(what, detail string, words ...uint64) {
	h := uint64(*d)
	mix := func(word uint64) { h = (h ^ word ^ h>>32) * 0x100000001b3 }
	for _, text := range [...]string{what, detail} {
		for i := range len(text) {
			mix(uint64(text[i]))
		}
	}
	for _, word := range words {
		mix(word)
	}
	*d = digest(h)
}
