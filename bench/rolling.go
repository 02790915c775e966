package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	streamers   = 32
	rollingJobs = 20 // a second
)

func (b *bench) rolling(ctx context.Context) {
	var scenarios []scenario
	for i, name := range []string{"rolling", "rolling-cluster"} {
		if l := (layout{nats: 1 + 2*i, dispatchers: 2, workers: b.workers}); b.wants("rolling", name) {
			scenarios = append(scenarios, scenario{name, func(ctx context.Context) ([]string, error) { return b.measureRolling(ctx, l) }})
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Rolling restart")
	b.text("%d callers each read one live stream after another, and %d jobs arrive each second. "+
		"For %v, every worker and dispatcher in turn gets SIGTERM and is started again. "+
		"A caller that is turned away before its answer begins goes to the other dispatcher, as a load balancer would send it. "+
		"Each stream's text is compared with the provider's.", streamers, rollingJobs, b.duration/2)
	b.table([]string{"Scenario", "Weir", "Restarts", "Streams", "Failed", "Turned away", "Jobs", "Repeated calls", "Target", "Met"}, b.measureAll(ctx, 1, scenarios))
}

// streams counts what the callers of a rolling restart saw.
type streams struct {
	mu                      sync.Mutex
	made, failed, redirects int
	failure                 error // the first
}

func (b *bench) measureRolling(ctx context.Context, l layout) (cells []string, err error) {
	span := b.duration / 2
	s, err := b.newSite(ctx, "rolling", span+5*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	r, err := s.deployRig(l, sim.Config{Latency: sim.Latency{Base: 200 * time.Millisecond, PerOutputToken: 40 * time.Millisecond}})
	if err != nil {
		return nil, err
	}
	tasks := smallTrace().tasks("job", max(int(rollingJobs*span.Seconds()), 1), true)
	arrivals := make([]time.Duration, len(tasks))
	for i := range arrivals {
		arrivals[i] = time.Duration(i) * time.Second / rollingJobs
	}

	var seen streams
	var restarts int
	group, running := errgroup.WithContext(s.ctx)
	rolling, rolled := context.WithCancel(running)
	group.Go(func() (err error) {
		defer rolled()
		all := slices.Concat(r.named(workerName), r.named(dispatcherName))
		for began := time.Now(); err == nil && time.Since(began) < span; restarts += len(all) {
			err = errors.Join(pause(running, time.Second), r.roll(running, all))
		}
		return err
	})
	group.Go(func() error {
		return onSchedule(running, arrivals, func(ctx context.Context, i int) error { return r.publish(ctx, priority.Standard, tasks[i]) })
	})
	for caller := range streamers {
		group.Go(func() error {
			for n := 0; rolling.Err() == nil; n++ {
				r.stream(running, fmt.Sprint("stream-", caller, "-", n), caller+n, &seen)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	err = errors.Join(seen.failure, r.completedOnce(tasks))
	return []string{
		l.String(), count(restarts), count(seen.made), count(seen.failed), count(seen.redirects), count(len(tasks)),
		count(repeatedCalls(r.provider.Stats())), "none failed or repeated", b.verdict(err == nil),
	}, err
}

// stream makes one live call, beginning with the dispatcher whose turn it is.
func (r rig) stream(ctx context.Context, tag string, turn int, seen *streams) {
	x := exchange{request: chatRequest(`"stream":true,`, sim.Tagged(tag, sim.Prompt(40, 20+turn%40))), stream: true}
	direct := httptest.NewRecorder()
	sim.New(sim.Config{Seed: r.seed}).ServeHTTP(direct, httptest.NewRequest(http.MethodPost, chatPath, bytes.NewReader(x.request)))
	x.answer, _ = answerText(direct.Body.Bytes(), true)

	fronts, tries := r.named(dispatcherName), 0
	var failure error
	err := await(ctx, "a dispatcher", startTimeout, func() error {
		tries++
		body, err := r.request(ctx, http.MethodPost, fronts[(turn+tries)%len(fronts)].address+chatPath, x.request)
		// Were a call that had begun sent again here, it would show among the repeats.
		if _, unanswered := errors.AsType[*url.Error](err); unanswered || (err != nil && strings.Contains(err.Error(), "shutting down")) {
			return err
		}
		if failure = err; err == nil && x.check(body) != nil {
			failure = fmt.Errorf("a wrong answer, which ends in %q", body[max(len(body)-300, 0):])
		}
		return nil
	})
	seen.mu.Lock()
	defer seen.mu.Unlock()
	seen.made, seen.redirects = seen.made+1, seen.redirects+tries-1
	if err = cmp.Or(err, failure); err != nil {
		seen.failed, seen.failure = seen.failed+1, cmp.Or(seen.failure, fmt.Errorf("%s: %w", tag, err))
	}
}
