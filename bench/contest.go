package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
)

const (
	contestRPM     = 300
	contestLatency = 200 * time.Millisecond
	// weirKey is the secret in every config that the bench writes. A peer's is its name.
	weirKey = "made-up"
)

// contestant is a gateway with its own account at the provider.
type contestant struct {
	name, key, address string
	headers            map[string]string

	flood, urgent []time.Duration // the waits of the calls that succeeded
}

func (b *bench) contestants() []*contestant {
	portkey := fmt.Sprintf(`{"provider":"openai","api_key":"portkey","custom_host":"http://%s/v1",`+
		`"retry":{"attempts":50,"on_status_codes":[429],"use_retry_after_header":true}}`, b.simAddress())
	return []*contestant{
		{name: "weir", key: weirKey},
		{name: "nginx", key: "nginx", address: b.nginx, headers: map[string]string{"Authorization": "Bearer nginx"}},
		{name: "portkey", key: "portkey", address: b.portkey, headers: map[string]string{"X-Portkey-Config": portkey}},
		{name: "litellm-limits", key: "litellm-limits", address: b.litellmLimits},
		{name: "litellm-retry", key: "litellm-retry", address: b.litellmRetry},
	}
}

// contestOffer is as many calls as the quota allows in the contest's time, opening bucket included.
func (b *bench) contestOffer() (flood, urgent int) {
	refill := contestRPM * b.duration.Minutes()
	urgent = max(int(urgentShare*refill), 1)
	return contestRPM + int(refill) - urgent, urgent
}

func (b *bench) contestPatience() time.Duration { return b.duration * 4 / 3 }

func (b *bench) contest(ctx context.Context) {
	if !b.wants("contest", "contest") {
		return
	}
	flood, urgent := b.contestOffer()
	b.text("## Gateways under a quota")
	b.text("Each gateway has its own account of %d rpm, and all run at once. Each gets %s low-priority live calls at the start, and %d interactive ones "+
		"at random over %v: together, what the quota allows in that time. Clients never retry, and give up %v after the start. "+
		"Quota used is over the first %[4]v. A wait is the time to the answer, less the provider's %[6]v, and counts only if the call succeeded. "+
		"A refused call costs no quota here, which favours gateways that retry. "+
		"`weir` is `weir serve`, told the limit. `portkey` retries on 429. `litellm-limits` counts usage before a call and retries; `litellm-retry` only retries.",
		contestRPM, count(flood), urgent, b.duration, b.contestPatience(), contestLatency)
	b.log.Print("contest: started")
	rows, err := b.measureContest(ctx)
	if err != nil && ctx.Err() == nil {
		b.broke("contest", err)
	}
	b.table([]string{"Gateway", "Succeeded", "Quota used", "Upstream 429s", "Interactive calls that succeeded", "Their wait, p50", "Longest", "Target", "Met"}, rows)
}

func (b *bench) measureContest(ctx context.Context) (rows [][]string, err error) {
	s, err := b.newSite(ctx, "contest", b.contestPatience()+3*startTimeout)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	all := b.contestants()
	flags := []string{"--rpm", fmt.Sprint(contestRPM), "--latency", contestLatency.String(), "--free-failures"}
	for _, c := range all {
		flags = append(flags, "--key", c.key+"="+c.name)
	}
	if err := s.launchSim(flags...); err != nil {
		return nil, err
	}
	d, err := s.deploy(serve, upstream{sim.OpenAI, b.simAddress(), sim.Limits{RPM: contestRPM}})
	if err != nil {
		return nil, err
	}
	all[0].address = d.address

	running, stop := context.WithTimeout(s.ctx, b.contestPatience())
	defer stop()
	var group errgroup.Group
	for _, c := range all {
		if c.address != "" {
			group.Go(func() error { return c.compete(running, d) })
		}
	}
	err = pause(s.ctx, b.duration)
	inTime, errInTime := d.simStats()
	err = errors.Join(err, errInTime, group.Wait())
	atEnd, errAtEnd := d.simStats()
	if err := errors.Join(err, errAtEnd); err != nil {
		return nil, err
	}
	for _, c := range all {
		if c.address != "" && atEnd.ByKey[c.key].Calls == 0 {
			err = errors.Join(err, fmt.Errorf("%s made no call with the key %q to %s; check its config", c.name, c.key, b.simAddress()))
		}
		rows = append(rows, c.row(b, inTime.ByKey[c.key], atEnd.ByKey[c.key]))
	}
	return rows, err
}

func (d *deployment) simStats() (stats sim.Stats, err error) {
	body, err := d.request(d.ctx, http.MethodGet, d.simAddress()+"/sim/stats", nil)
	if err != nil {
		return stats, err
	}
	return stats, json.Unmarshal(body, &stats)
}

// compete makes the same calls at the same moments as every other contestant.
func (c *contestant) compete(ctx context.Context, d *deployment) error {
	flood, urgent := d.contestOffer()
	moments := append(make([]time.Duration, flood), randomMoments(rand.New(rand.NewPCG(d.seed, 6)), urgent, d.duration)...)
	request, waits := requestOf(1000, `"max_tokens":64,`), slices.Repeat([]time.Duration{-1}, len(moments))
	err := onSchedule(ctx, moments, func(ctx context.Context, i int) error {
		req, err := newCall(ctx, c.address, request)
		if err != nil {
			return err
		}
		for name, value := range c.headers {
			req.Header.Set(name, value)
		}
		if i < flood {
			req.Header.Set("Weir-Priority", "batch")
		}
		began := time.Now()
		body, err := fetch(d.web, req)
		if text, whole := answerText(body, false); err == nil && whole && text != "" {
			waits[i] = max(time.Since(began)-contestLatency, 0)
		}
		return nil
	})
	failed := func(wait time.Duration) bool { return wait < 0 }
	c.flood, c.urgent = slices.DeleteFunc(waits[:flood], failed), slices.DeleteFunc(waits[flood:], failed)
	return err
}

func (c *contestant) row(b *bench, inTime, atEnd sim.Counts) []string {
	name := "`" + c.name + "`"
	if c.address == "" {
		return []string{name, "not measured: no `-" + c.name + "`"}
	}
	flood, urgent := b.contestOffer()
	offered, succeeded := flood+urgent, len(c.flood)+len(c.urgent)
	cells := []string{
		name, percent(float64(succeeded) / float64(offered)), percent(float64(inTime.Successes) / float64(offered)),
		count(atEnd.RateLimited), fmt.Sprintf("%d of %d", len(c.urgent), urgent), blank, blank,
	}
	if len(c.urgent) > 0 {
		for i, p := range []float64{0.5, 1} {
			cells[5+i] = percentile(c.urgent, p).Round(time.Millisecond).String()
		}
	}
	if c.key != weirKey {
		return cells
	}
	return append(cells, "all succeed, with no 429", b.verdict(succeeded == offered && atEnd.RateLimited == 0))
}
