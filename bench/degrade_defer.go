package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/degrade"
	"github.com/weir/weir/priority"
)

const deferralTarget = 50 * time.Millisecond

func (b *bench) measureDeferral(ctx context.Context, name string, h shape) (cells []string, err error) {
	s, err := b.newSite(ctx, name, b.duration+10*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	d, _, err := s.deploySteps(h, 0, 0, "")
	if err != nil {
		return nil, err
	}
	var answered sync.Map // the ids of jobs whose webhooks brought an answer
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part has no answer, and comes again
		if job := gjson.GetBytes(body, "data"); job.Get("response.choices.0.message.content").Str != "" {
			answered.Store(job.Get("id").Str, true)
		}
	}))
	defer hook.Close()

	// The opening bucket and three times the long wait. The calls then come as fast as the line moves.
	line := make([]task, int(quotaRate*(time.Minute+3*degrade.LongWait).Seconds()))
	for i := range line {
		line[i] = task{id: fmt.Sprint("line-", i), request: []byte(twoTurns("line", ""))}
	}
	if err := d.flood((*deployment).post, priority.Interactive, line); err != nil {
		return nil, err
	}
	n := 1 + int(quotaRate*b.duration.Seconds())
	ids, took := make([]string, n), make([]time.Duration, n)
	request := twoTurns("call", `,"stream":true`)
	if err := onSchedule(s.ctx, randomMoments(rand.New(rand.NewPCG(b.seed, 7)), n, b.duration), func(ctx context.Context, i int) error {
		began := time.Now()
		a, err := d.converse(ctx, request, http.Header{"Weir-Webhook": {hook.URL}})
		if ids[i], took[i] = a.body.Get("id").Str, time.Since(began); err == nil && (a.status != http.StatusAccepted || !a.body.Get("wait").Exists()) {
			return fmt.Errorf("call %d got %d %.300s, not a 202 with a wait", i, a.status, a.body.Raw)
		}
		return err
	}); err != nil {
		return nil, err
	}
	victim := d.servers[slices.IndexFunc(d.servers, func(p *process) bool { return p.address == d.address })]
	victim.kill()
	if err := victim.start(); err != nil {
		return nil, err
	}
	err = await(s.ctx, "the webhooks", 5*time.Minute, func() error {
		if ids = slices.DeleteFunc(ids, func(id string) bool { _, ok := answered.Load(id); return ok }); len(ids) > 0 {
			return fmt.Errorf("%d of %d have not come", len(ids), n)
		}
		return nil
	})
	p99 := percentile(took, 0.99)
	return []string{
		count(n),
		fmt.Sprintf("%s. Time to the 202: p50 %s, p99 %s, longest %s. Lost: %d.", h, millis(percentile(took, 0.5)), millis(p99), millis(percentile(took, 1)), len(ids)),
		fmt.Sprintf("p99 < %d ms; none lost", deferralTarget.Milliseconds()), b.verdict(p99 < deferralTarget && err == nil),
	}, err
}
