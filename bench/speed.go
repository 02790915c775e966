package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/sim"
)

// The targets of the speed section.
const (
	liveOverPeer     = 2.0 // times the faster peer's throughput
	addedOverPeer    = 0.5 // of the faster peer's added latency
	jobsOverPeer     = 2.0
	publishOverStore = 0.7 // of the rate at which NATS alone stores
)

// pathResult is a path's figures at 1, 64 and 256 clients.
type pathResult struct {
	one, some, many loadResult
	peakKB          int
}

func (b *bench) speed(ctx context.Context) {
	provider := fmt.Sprint("127.0.0.1:", b.simPort)
	var chosen []workload
	for _, w := range b.workloads(provider) {
		// The yardsticks are measured whenever one of Weir's paths is.
		w.paths = slices.DeleteFunc(w.paths, func(p path) bool { return p.role >= weirLive && !b.wants("speed", w.name+"/"+p.name) })
		if !slices.ContainsFunc(w.paths, func(p path) bool { return p.role == weirPublished }) {
			w.paths = slices.DeleteFunc(w.paths, func(p path) bool { return p.role == storeOnly })
		}
		if slices.ContainsFunc(w.paths, func(p path) bool { return p.role >= weirLive }) {
			chosen = append(chosen, w)
		}
	}
	if chosen == nil {
		return
	}
	b.text("## Speed")
	b.text("The provider answers at once, with 16 tokens. Each client sends its next request when it has checked the answer to its last. "+
		"Each figure is over %v after a warm-up, or until there have been %d calls a client if that is longer. "+
		"Only Weir meters requests, against limits too high to bind. "+
		"Added latency is at one client, over the provider alone. A fleet is a dispatcher, %d workers, NATS and Redis; "+
		"its CPU (at 256 clients) and peak memory are the sums of theirs.", b.window, leastRounds, b.workers)
	b.text("A job is timed to its result, with fsync on. `jobs-http` is `POST /v1/jobs` and then `GET /v1/jobs/{id}?wait=30`. " +
		"`jobs-api` submits on `weir.api` and `jobs-publish` with a plain JetStream publish; both subscribe for the result. " +
		"`nats-alone` only stores such publishes.")
	if err := b.measureWorkloads(ctx, provider, chosen); err != nil && ctx.Err() == nil {
		b.broke("speed", err)
	}
}

func (b *bench) measureWorkloads(ctx context.Context, provider string, workloads []workload) (err error) {
	if err := checkFree(provider); err != nil {
		return fmt.Errorf("%w; stop what is there, or choose another port with -sim-port", err)
	}
	paths := 0
	for _, w := range workloads {
		paths += len(w.paths)
	}
	s, err := b.newSite(ctx, "provider", time.Duration(paths)*b.pathLimit())
	if err != nil {
		return err
	}
	defer s.close(&err)
	if _, err := s.launch("sim", provider, s.binary("weir"), "sim", "--listen", provider); err != nil {
		return err
	}
	for _, w := range workloads {
		x, err := w.exchange(s.ctx, provider)
		if err != nil {
			return err
		}
		t := speedTable{bench: b, yardsticks: map[role][]pathResult{}}
		var scenarios []scenario
		for _, p := range w.paths {
			name := w.name + "/" + p.name
			scenarios = append(scenarios, scenario{name, func(ctx context.Context) ([]string, error) { return t.row(ctx, name, p, x) }})
		}
		b.text("### %s", w.title)
		b.table([]string{"Path", "Per second, 64 clients", "256 clients", "Added p50", "Added p99", "CPU a request", "Peak memory", "Errors", "Measured", "Target", "Met"},
			b.measureAll(s.ctx, 1, scenarios))
	}
	return nil
}

func (b *bench) pathLimit() time.Duration { return 6*b.window + 3*(longestWindow+2*callTimeout) }

// requestOf gives a chat request of exactly that many bytes, which the simulator answers with 16 tokens.
func requestOf(bytes int, fields string) []byte {
	return chatRequest(fields, sim.Prompt(bytes, 16)[:bytes-len(chatRequest(fields, ""))])
}

// exchange builds the workload's request and learns the right answer from the provider itself.
func (w workload) exchange(ctx context.Context, provider string) (exchange, error) {
	x, fields := exchange{stream: w.stream}, `"max_tokens":64,`
	if w.stream {
		fields += `"stream":true,`
	}
	x.request = requestOf(w.bytes, fields)
	conn := wire{ctx: ctx, address: provider}
	defer conn.close()
	body, err := conn.roundTrip(appendPost(nil, provider, chatPath, "", x.request))
	if err != nil {
		return x, fmt.Errorf("call the provider: %w", err)
	}
	if x.answer, _ = answerText(body, w.stream); x.answer == "" {
		return x, fmt.Errorf("the provider's answer has no text: %.300s", body)
	}
	return x, nil
}

func (b *bench) measurePath(ctx context.Context, name string, p path, x exchange) (r pathResult, err error) {
	s, err := b.newSite(ctx, name, b.pathLimit())
	if err != nil {
		return r, err
	}
	defer s.close(&err)
	newCaller, watched, err := p.open(s, x)
	if err != nil {
		return r, err
	}
	// One client comes last, when a compiler that works at run time has had the most to go on.
	for _, step := range []struct {
		clients int
		warmUp  time.Duration
		into    *loadResult
	}{{64, b.window * 3 / 5, &r.some}, {256, b.window / 5, &r.many}, {1, b.window / 5, &r.one}} {
		if *step.into, err = (load{step.clients, newCaller, step.warmUp, b.window, watched}).run(s.ctx); err != nil {
			return r, err
		}
	}
	r.peakKB = footprintOf(watched).peakKB
	return r, nil
}

// speedTable judges each of Weir's rows by the rows above it.
type speedTable struct {
	*bench
	yardsticks map[role][]pathResult
}

func (t speedTable) row(ctx context.Context, name string, p path, x exchange) ([]string, error) {
	if p.flag != "" {
		return []string{"not measured: no `" + p.flag + "`"}, nil
	}
	r, err := t.measurePath(ctx, name, p, x)
	if err != nil {
		return nil, err
	}
	t.yardsticks[p.role] = append(t.yardsticks[p.role], r)
	failures, failure := r.one.failures+r.some.failures+r.many.failures, cmp.Or(r.some.failure, r.many.failure, r.one.failure)
	cells := []string{count(int(r.some.perSecond)), count(int(r.many.perSecond)), blank, blank, blank, blank, count(failures)}
	if p50, p99 := t.added(r); p.role == direct {
		cells[2], cells[3] = "("+millis(r.one.p50)+")", "("+millis(r.one.p99)+")"
	} else if p.role != storeOnly {
		cells[2], cells[3] = millis(p50), millis(p99)
	}
	if r.peakKB > 0 {
		cells[4], cells[5] = count(int(r.many.cpu.Microseconds()))+" µs", count(r.peakKB>>10)+" MiB"
	}
	if p.role >= weirLive {
		return append(cells, t.judge(p.role, r, failures)...), failure
	}
	if failure != nil {
		t.log.Print(name, ": ", failure) // another program's errors are a figure, not a fault of the run
	}
	return cells, nil
}

// added is the whole latency if the provider alone could not be measured.
func (t speedTable) added(r pathResult) (p50, p99 time.Duration) {
	var alone loadResult
	if all := t.yardsticks[direct]; all != nil {
		alone = all[0].one
	}
	return r.one.p50 - alone.p50, r.one.p99 - alone.p99
}

// judge gives the cells Measured, Target and Met. Each figure is set against the best that any yardstick had for it.
func (t speedTable) judge(kind role, r pathResult, failures int) []string {
	against, least, target := peer, jobsOverPeer, fmt.Sprintf("≥ %g× the faster peer", jobsOverPeer)
	switch kind {
	case weirLive:
		least, target = liveOverPeer, fmt.Sprintf("≥ %g× the faster peer, ≤ %g× its added p50 and p99", liveOverPeer, addedOverPeer)
	case weirPublished:
		against, least, target = storeOnly, publishOverStore, fmt.Sprintf("≥ %g× NATS alone", publishOverStore)
	}
	if t.yardsticks[against] == nil {
		return []string{blank, target, t.noVerdict()}
	}
	var some, many float64
	best50, best99 := callTimeout, callTimeout
	for _, y := range t.yardsticks[against] {
		p50, p99 := t.added(y)
		some, many, best50, best99 = max(some, y.some.perSecond), max(many, y.many.perSecond), min(best50, p50), min(best99, p99)
	}
	some, many = r.some.perSecond/some, r.many.perSecond/many
	if kind != weirLive {
		return []string{fmt.Sprintf("%.2f×", many), target + ", at 256 clients", t.verdict(failures == 0 && many >= least)}
	}
	p50, p99 := t.added(r)
	if p50 < 0 {
		return []string{"faster than the provider alone: the machine was busy", target, t.noVerdict()}
	}
	return []string{
		fmt.Sprintf("%.2f× and %.2f×; %.2f× and %.2f×", some, many, p50.Seconds()/best50.Seconds(), p99.Seconds()/best99.Seconds()), target,
		t.verdict(failures == 0 && min(some, many) >= least && p50.Seconds() <= addedOverPeer*best50.Seconds() && p99.Seconds() <= addedOverPeer*best99.Seconds()),
	}
}
