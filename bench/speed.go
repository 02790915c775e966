package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/sim"
)

// peerWarmUp is the least that a peer gets, for a compiler that works at run time.
const peerWarmUp = 2 * time.Second

// pathResult is a path's figures at one client, and at the workload's two larger numbers.
type pathResult struct {
	one, some, many loadResult
	peakKB          int
}

func (b *bench) simAddress() string { return fmt.Sprint("127.0.0.1:", b.simPort) }

// launchSim starts the provider where the peers' configs expect it.
func (s *site) launchSim(flags ...string) error {
	if err := checkFree(s.simAddress()); err != nil {
		return fmt.Errorf("%w; stop what is there, or choose another port with -sim-port", err)
	}
	_, err := s.launch("sim", s.simAddress(), append([]string{s.binary("weir"), "sim", "--listen", s.simAddress()}, flags...)...)
	return err
}

func (b *bench) speed(ctx context.Context) {
	provider := b.simAddress()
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
		"A path that needs over %v to answer the most clients once is instead timed over one such round, after another to connect. "+
		"Only Weir meters requests, against limits too high to bind. "+
		"Added latency is at one client, over the provider alone. A fleet is a dispatcher, %d workers, NATS and Redis; "+
		"its CPU (at the most clients) and peak memory are the sums of theirs. A peer's are those of the processes on its port, with their children; "+
		"it runs throughout, so its peak is the highest so far. Measured has the ratio at each number of clients, and then those of added p50 and p99.",
		b.window, leastRounds, slowRound, b.workers)
	b.text("A job is timed to its result, with fsync on. `jobs-http` is `POST /v1/jobs` and then `GET /v1/jobs/{id}?wait=30`. " +
		"`jobs-api` submits on `weir.api` and `jobs-publish` with a plain JetStream publish; both subscribe for the result. " +
		"`nats-alone` only stores such publishes.")
	if err := b.measureWorkloads(ctx, provider, chosen); err != nil && ctx.Err() == nil {
		b.broke("speed", err)
	}
}

func (b *bench) measureWorkloads(ctx context.Context, provider string, workloads []workload) (err error) {
	paths := 0
	for _, w := range workloads {
		paths += len(w.paths)
	}
	s, err := b.newSite(ctx, "provider", time.Duration(paths)*b.pathLimit())
	if err != nil {
		return err
	}
	defer s.close(&err)
	if err := s.launchSim(); err != nil {
		return err
	}
	for _, w := range workloads {
		x, err := w.exchange(s.ctx, provider)
		if err != nil {
			return err
		}
		t := speedTable{b, w, map[role][]pathResult{}, map[string][]pathResult{}}
		var scenarios []scenario
		for _, p := range w.paths {
			name := w.name + "/" + p.name
			scenarios = append(scenarios, scenario{name, func(ctx context.Context) ([]string, error) { return t.row(ctx, name, p, x) }})
		}
		b.text("### %s", w.title)
		b.table([]string{
			"Path", fmt.Sprintf("Per second, %d clients", w.some), count(w.many) + " clients",
			"Added p50", "Added p99", "CPU a request", "Peak memory", "Errors", "Measured", "Target", "Met",
		}, b.measureAll(s.ctx, 1, scenarios))
	}
	return nil
}

func (b *bench) pathLimit() time.Duration { return 6*b.window + 3*(longestWindow+2*callTimeout) }

// requestOf gives a chat request of exactly that many bytes, which the simulator answers with 16 tokens.
func requestOf(bytes int, fields string) []byte {
	return chatRequest(fields, sim.Prompt(bytes/3, 16)[:bytes-len(chatRequest(fields, ""))])
}

// exchange builds the workload's request and learns the right answer from the provider itself.
func (w workload) exchange(ctx context.Context, provider string) (exchange, error) {
	x, fields := exchange{path: chatPath, stream: w.stream}, `"max_tokens":64,`
	if w.stream {
		fields += `"stream":true,`
	}
	if x.request = requestOf(w.bytes, fields); w.embeddings {
		// OpenAI's SDKs ask for base64 unless told otherwise.
		x.path, x.request = "/v1/embeddings", fmt.Appendf(nil, `{"model":%q,"encoding_format":"base64","input":%q}`, model, sim.Prompt(w.bytes/4, 1))
	}
	conn := wire{ctx: ctx, address: provider}
	defer conn.close()
	body, err := conn.roundTrip(rawPost(provider, x.path, "", x.request))
	if err != nil {
		return x, fmt.Errorf("call the provider: %w", err)
	}
	if x.answer, _ = answerText(body, w.stream); x.answer == "" {
		return x, fmt.Errorf("the provider's answer has no text: %.300s", body)
	}
	return x, nil
}

func (t speedTable) measurePath(ctx context.Context, name string, p path, x exchange) (r pathResult, err error) {
	s, err := t.newSite(ctx, name, t.pathLimit())
	if err != nil {
		return r, err
	}
	defer s.close(&err)
	newCaller, watched, err := p.open(s, x)
	if err != nil {
		return r, err
	}
	l := load{t.some, newCaller, t.window * 3 / 5, t.window, watched}
	if p.role == peer {
		l.warmUp = max(l.warmUp, peerWarmUp)
	}
	if r.some, err = l.run(s.ctx); err != nil {
		return r, err
	}
	if l.clients, l.warmUp = t.many, t.window/5; float64(t.many)/r.some.perSecond > slowRound.Seconds() {
		r.many, err = l.wave()
	} else {
		r.many, err = l.run(s.ctx)
	}
	if err != nil {
		return r, err
	}
	// One client comes last, when a compiler that works at run time has had the most to go on.
	l.clients = 1
	r.one, err = l.run(s.ctx)
	r.peakKB = footprintOf(watched).peakKB
	return r, err
}

// speedTable judges each of Weir's rows by the rows above it.
type speedTable struct {
	*bench
	workload
	yardsticks map[role][]pathResult
	served     map[string][]pathResult // by path, for its fleet
}

func (t speedTable) row(ctx context.Context, name string, p path, x exchange) ([]string, error) {
	if p.flag != "" {
		return []string{"not measured: no `" + p.flag + "`"}, nil
	}
	r, err := t.measurePath(ctx, name, p, x)
	if err != nil {
		return nil, err
	}
	t.yardsticks[p.role], t.served[p.name] = append(t.yardsticks[p.role], r), []pathResult{r}
	if label := chartLabel(t.name, p.name); label != "" {
		p50, _ := t.added(r)
		t.bars = append(t.bars, bar{t.title, label, p.role >= weirLive, r.some.perSecond, p50})
	}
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
		return append(cells, t.judge(p, r, failures)...), failure
	}
	if failure != nil {
		t.log.Print(name, ": ", failure) // another program's errors are a figure, not a fault of the run
	}
	return cells, nil
}
