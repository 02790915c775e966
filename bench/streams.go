package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
)

// The targets of the streams section.
const (
	chunkDelay   = 20 * time.Millisecond
	streamMemory = 150e3
)

// crowdOfStreams is many slow streams at once. The provider and the callers are in this process, so
// a chunk can carry the time at which it was written.
type crowdOfStreams struct {
	streams, perSecond int
	length             time.Duration
	epoch              time.Time
}

// opening is the time over which the streams begin.
const opening = 5 * time.Second

func (b *bench) streams(ctx context.Context) {
	var scenarios []scenario
	for _, c := range []crowdOfStreams{{streams: 500, perSecond: 50}, {streams: 5000, perSecond: 2}} {
		c.length, c.epoch = opening+3*b.window, time.Now()
		name := fmt.Sprint(c.streams, "-at-", c.perSecond)
		scenarios = append(scenarios, b.onBothShapes("streams", name, 10*time.Minute, c.measure)...)
	}
	if scenarios == nil {
		return
	}
	b.text("## Many streams")
	b.text("Streams begin over %v and each runs for %v. Every chunk carries its number and the time at which the provider wrote it. "+
		"`worker.concurrency` is raised to fit them. Memory is the growth of Weir's peak resident set, with NATS's in a fleet. "+
		"Targets: no chunk dropped or reordered, a p99 delay under %v, and under %.0f KB a stream.", opening, opening+3*b.window, chunkDelay, streamMemory/1e3)
	b.table([]string{"Streams at chunks a second", "Chunks, all in order", "Delay p50", "Delay p99", "p99 with no Weir", "Memory a stream", "CPU a chunk", "Met"}, b.measureAll(ctx, 1, scenarios))
}

func (c crowdOfStreams) measure(s *site, h shape) ([]string, error) {
	provider := httptest.NewServer(c)
	defer provider.Close()
	alone, err := c.follow(s.ctx, provider.Listener.Addr().String())
	if err != nil {
		return nil, fmt.Errorf("with no Weir: %w", err)
	}
	s.settings = fmt.Sprintf("worker: {concurrency: %d}\n", c.streams)
	d, err := s.deploy(h, upstream{sim.OpenAI, provider.Listener.Addr().String(), unbounded()})
	if err != nil {
		return nil, err
	}
	before := footprintOf(d.servers)
	delays, err := c.follow(s.ctx, d.address)
	if err != nil {
		return nil, err
	}
	after, p99 := footprintOf(d.servers), percentile(delays, 0.99)
	memory := float64((after.peakKB-before.peakKB)<<10) / float64(c.streams)
	return []string{
		count(len(delays)), millis(percentile(delays, 0.5)), millis(p99), millis(percentile(alone, 0.99)), fmt.Sprintf("%.0f KB", memory/1e3),
		fmt.Sprint(((after.cpu - before.cpu) / time.Duration(len(delays))).Microseconds(), " µs"), s.verdict(p99 < chunkDelay && memory < streamMemory),
	}, nil
}

func (c crowdOfStreams) chunks() int { return int(c.length.Seconds()) * c.perSecond }

func (c crowdOfStreams) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	const head = `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"chat","choices":[`
	tick := time.NewTicker(time.Second / time.Duration(c.perSecond))
	defer tick.Stop()
	for i := range c.chunks() {
		fmt.Fprintf(w, head+`{"index":0,"delta":{"content":"%d %d"},"finish_reason":null}]}`+"\n\n", i, time.Since(c.epoch))
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		<-tick.C
	}
	fmt.Fprintf(w, head+`{"index":0,"delta":{},"finish_reason":"stop"}]}`+"\n\n"+
		head+`],"usage":{"prompt_tokens":250,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", c.chunks())
}

// follow reads all the streams to their ends, and gives each chunk's delay.
func (c crowdOfStreams) follow(ctx context.Context, address string) ([]time.Duration, error) {
	request := rawPost(address, chatPath, "", requestOf(1000, `"stream":true,`))
	delays := make([][]time.Duration, c.streams)
	group, ctx := errgroup.WithContext(ctx)
	for i := range delays {
		group.Go(func() (err error) {
			if err = pause(ctx, opening*time.Duration(i)/time.Duration(c.streams)); err == nil {
				delays[i], err = c.read(ctx, address, request)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(delays...), err
}

func (c crowdOfStreams) read(ctx context.Context, address string, request []byte) ([]time.Duration, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	delays, lines := make([]time.Duration, 0, c.chunks()), bufio.NewScanner(resp.Body)
	for lines.Scan() {
		data, _ := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if string(data) == "[DONE]" && len(delays) == c.chunks() {
			return delays, nil
		}
		text := gjson.GetBytes(data, "choices.0.delta.content").Str
		if text == "" {
			continue
		}
		var number int
		var written time.Duration
		if _, err := fmt.Sscan(text, &number, &written); err != nil || number != len(delays) {
			return nil, fmt.Errorf("got chunk %q where number %d was due", text, len(delays))
		}
		delays = append(delays, time.Since(c.epoch)-written)
	}
	return nil, errors.Join(fmt.Errorf("a stream (%s) ended after %d of %d chunks", resp.Status, len(delays), c.chunks()), lines.Err())
}
