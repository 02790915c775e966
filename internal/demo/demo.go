// Package demo sends one burst of requests straight at a simulated provider, sends it again through
// Weir, and prints what came of each. It can also keep a Weir up under mixed traffic, to be watched on
// the dashboard. Everything runs in this process.
package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/sim"
)

const model = "demo"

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

Or, with no key, see an overload and an outage on the dashboard:

  weir demo --watch
`)
	return nil
}

// withProvider gives play the URL of a fresh simulator, and adds what that saw to the outcome.
func (s Scene) withProvider(play func(url string) (outcome, error)) (o outcome, err error) {
	provider := sim.New(sim.Config{Limits: sim.Limits{TPM: s.TPM}, Latency: sim.Latency{Base: s.Latency}})
	err = serving(nil, provider, func(url string) (err error) {
		o, err = play(url)
		return err
	})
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
	err = withWeir(ctx, text, os.LookupEnv, func(weir http.Handler) error {
		return serving(nil, weir, func(url string) (err error) {
			o, err = s.burst(ctx, url, out, terminal)
			return err
		})
	})
	return o, err
}
