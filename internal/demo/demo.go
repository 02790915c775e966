// Package demo sends one burst of requests straight at a simulated provider, sends it again through
// Weir, and prints what came of each. Everything runs in this process, on loopback.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/sim"
)

const (
	model = "demo"
	// closeWait bounds the wait for calls in flight when the demo is interrupted.
	closeWait = 3 * time.Second
)

// Scene is the burst, and the provider that it meets.
type Scene struct {
	Requests                  int
	InputTokens, OutputTokens int // of each request
	TPM                       int // the provider's limit
	Latency                   time.Duration
}

// Standard is a burst of one and a half minutes' quota. A full bucket takes two thirds of it, and
// the refill takes the rest in half a minute.
func Standard() Scene {
	return Scene{Requests: 100, InputTokens: 5000, OutputTokens: 1000, TPM: 300_000, Latency: time.Second}
}

// Run plays the scene to out, where terminal allows it to redraw a line. It fails if a request
// through Weir does.
func Run(ctx context.Context, s Scene, out io.Writer, terminal bool) error {
	fmt.Fprintf(out, "A simulated provider allows %s tokens a minute, and counts them as OpenAI does.\n", humanize.Comma(int64(s.TPM)))
	fmt.Fprintf(out, "%d requests arrive at once, each of %s input and %s output tokens.\n",
		s.Requests, humanize.Comma(int64(s.InputTokens)), humanize.Comma(int64(s.OutputTokens)))

	fmt.Fprint(out, "\n1. Straight at the provider\n")
	straight, err := s.withProvider(func(url string) (outcome, error) { return s.burst(ctx, url, out, terminal) })
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n2. Through Weir, at a fresh provider with the same limit\n")
	queued, err := s.withProvider(func(url string) (outcome, error) { return s.throughWeir(ctx, url, out, terminal) })
	if err != nil {
		return err
	}

	printComparison(out, straight, queued)
	if queued.failure != nil {
		return fmt.Errorf("%d requests failed through Weir, the first with: %w", queued.failed, queued.failure)
	}
	fmt.Fprint(out, `
The client changed only its base URL. Next, with OPENAI_API_KEY set:

  weir serve                                  then point your SDK at http://127.0.0.1:8080/v1
  weir run requests.jsonl -o results.jsonl    a file of requests, as fast as your quota allows
`)
	return nil
}

// withProvider gives play the URL of a fresh simulator, and adds what that saw to the outcome.
func (s Scene) withProvider(play func(url string) (outcome, error)) (outcome, error) {
	provider := sim.New(sim.Config{Limits: sim.Limits{TPM: s.TPM}, Latency: sim.Latency{Base: s.Latency}})
	o, err := serving(provider, play)
	o.provider = provider.Stats()
	return o, err
}

func (s Scene) throughWeir(ctx context.Context, providerURL string, out io.Writer, terminal bool) (o outcome, err error) {
	text := fmt.Sprintf(`
providers:
  sim: {type: openai, base_url: "%s/v1", keys: [{secret: made-up}]}
models:
  %s: {provider: sim, limits: {tpm: %d}}
`, providerURL, model, s.TPM)
	cfg, err := config.Parse("demo", []byte(text), config.RoleServer, os.LookupEnv)
	if err != nil {
		return o, err
	}
	if cfg.DataDir, err = os.MkdirTemp("", "weir-demo-"); err != nil {
		return o, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer os.RemoveAll(cfg.DataDir)
	n, err := node.Start(ctx, node.Options{Config: cfg, Dispatch: true, Work: true, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return o, err
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
		defer cancel()
		n.Close(closing)
	}()
	return serving(n.Handler(), func(url string) (outcome, error) { return s.burst(ctx, url, out, terminal) })
}

// serving has handler on a free loopback port while play runs.
func serving(handler http.Handler, play func(url string) (outcome, error)) (outcome, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return outcome{}, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	o, err := play("http://" + listener.Addr().String())
	_ = server.Close()
	if stopped := <-served; !errors.Is(stopped, http.ErrServerClosed) {
		return o, stopped
	}
	return o, err
}
