package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	shareTolerance = 0.05
	firstJobWait   = time.Second
	batchShare     = 0.05
	// settling is left out of a measured share, as the time in which the last spare quota goes.
	settling = 10 * time.Second
)

// sharedProvider charges what shares are measured in: real input plus output.
func sharedProvider(calls int) sim.Config {
	return sim.Config{Type: sim.Mistral, Limits: sim.Limits{TPM: sharedTPM}, Latency: usualLatency(), Record: calls}
}

func (b *bench) shares(ctx context.Context) {
	limit := b.duration + 10*time.Minute
	if scenarios := b.onBothShapes("shares", "weights", limit, measureWeights); scenarios != nil {
		b.text("## Fair shares")
		b.text("At %s tpm, three tenants with weights 2, 1 and 1 stay backlogged for %v. The first has queued 100 times as many requests as the second, "+
			"whose requests are 20 times larger. A fourth is idle until it sends one job half-way. Shares are of real input plus output.", count(sharedTPM), b.duration)
		b.table([]string{"Scenario", "Through", "Shares", "Furthest from its weight", "Of the quota, to the three", "The idle tenant's wait", "Target", "Met"},
			b.measureAll(ctx, b.parallel, scenarios))
	}
	if scenarios := b.onBothShapes("shares", "guarantee", limit, measureGuarantee); scenarios != nil {
		b.text("## The guaranteed share")
		b.text("At %s tpm, interactive jobs arrive at twice the quota while batch jobs wait, with `min_share` %g. The share is measured for %v, after the first %v.",
			count(sharedTPM), batchShare, b.duration, settling)
		b.table([]string{"Scenario", "Through", "Batch's share", "Target", "Met"}, b.measureAll(ctx, b.parallel, scenarios))
	}
}

// tokensBetween adds up the tasks that started in a span. It fails if none was still waiting at its end.
func tokensBetween(tasks []task, called map[string]time.Time, from, until time.Time) (tokens float64, err error) {
	err = errors.New("a backlog ran out before the measurement ended")
	for _, t := range tasks {
		switch at, ok := called[t.id]; {
		case !ok || at.After(until):
			err = nil
		case at.After(from):
			tokens += float64(t.input + t.output)
		}
	}
	return tokens, err
}

func measureWeights(s *site, h shape) ([]string, error) {
	perSecond := s.trace.perSecond(sim.OnUsage, "tpm")
	rows, weights := &supply{trace: s.trace}, []float64{0.5, 0.25, 0.25}
	// Enough for the measurement, and for the time that the rest take to submit.
	quarter := int(perSecond * (1.3*s.duration.Seconds() + 60) / 4)
	d, provider, err := s.deployTenants(h, sharedProvider(30*quarter+int(perSecond*300)), tenantsYAML("weight: 2", "", "", ""))
	if err != nil {
		return nil, err
	}
	if err := d.spendBucket(provider, rows, perSecond); err != nil {
		return nil, err
	}
	backlogs := [][]task{rows.take(100*(quarter/4), 0.2), rows.take(quarter/4, 4), rows.take(quarter, 1)}
	for tenant, tasks := range backlogs {
		if err := d.flood(postAs(tenant), priority.Standard, tasks); err != nil {
			return nil, err
		}
	}
	from, first := time.Now(), rows.take(1, 1)[0]
	if err := pause(s.ctx, s.duration/2); err != nil {
		return nil, err
	}
	submitted := time.Now()
	if err := errors.Join(d.post(as(s.ctx, len(backlogs)), priority.Standard, first), pause(s.ctx, s.duration/2)); err != nil {
		return nil, err
	}
	until, called := time.Now(), callTimes(provider)

	var total, furthest float64
	tokens := make([]float64, len(backlogs))
	for i, tasks := range backlogs {
		if tokens[i], err = tokensBetween(tasks, called, from, until); err != nil {
			return nil, err
		}
		total += tokens[i]
	}
	var shares []string
	for i, weight := range weights {
		shares, furthest = append(shares, percent(tokens[i]/total)), max(furthest, math.Abs(tokens[i]/total/weight-1))
	}
	started, ok := called[first.id]
	if !ok {
		started = until
	}
	waited, used := started.Sub(submitted), total/(sharedTPM*until.Sub(from).Minutes())
	return []string{
		h.String(), strings.Join(shares, ", "), percent(furthest), percent(used), millis(waited),
		fmt.Sprintf("≤ %g%%, ≥ %g%%, < %v", 100*shareTolerance, 100*(1-shareTolerance), firstJobWait),
		s.verdict(furthest <= shareTolerance && used >= 1-shareTolerance && waited < firstJobWait),
	}, nil
}

func measureGuarantee(s *site, h shape) ([]string, error) {
	perSecond := s.trace.perSecond(sim.OnUsage, "tpm")
	rows, span := &supply{trace: s.trace}, settling+s.duration
	config := tenantsYAML("", "") + fmt.Sprintf("priorities: {batch: {min_share: %g}}\n", batchShare)
	d, provider, err := s.deployTenants(h, sharedProvider(int(perSecond*(300+2*span.Seconds()))), config)
	if err != nil {
		return nil, err
	}
	if err := d.spendBucket(provider, rows, perSecond); err != nil {
		return nil, err
	}
	batch := rows.take(int(perSecond*span.Seconds()), 1)
	urgent := rows.flowOf(rand.New(rand.NewPCG(s.seed, 3)), 1, priority.Interactive, 2*perSecond*span.Seconds(), 0, span)
	if err := d.flood(postAs(0), priority.Batch, batch); err != nil {
		return nil, err
	}
	from := time.Now().Add(settling)
	if err := offer(s.ctx, []flow{urgent}, d.post); err != nil {
		return nil, fmt.Errorf("submit: %w", err)
	}
	until, called := time.Now(), callTimes(provider)
	low, errLow := tokensBetween(batch, called, from, until)
	high, errHigh := tokensBetween(urgent.tasks, called, from, until)
	if err := errors.Join(errLow, errHigh); err != nil {
		return nil, err
	}
	share, least := low/(low+high), batchShare*(1-shareTolerance)
	return []string{h.String(), percent(share), "≥ " + percent(least), s.verdict(share >= least)}, nil
}
