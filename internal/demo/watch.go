package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/sim"
)

//go:embed watch.yaml
var watchConfig string

// Show is a Weir that stays up under traffic that repeats, to be watched on its dashboard.
type Show struct {
	Listen   string
	AdminKey string        // made up and printed, if empty
	Cycle    time.Duration // how often the overload and the outage come round
}

// Play runs the show until ctx ends, and says on out what is happening.
func (s Show) Play(ctx context.Context, out io.Writer) error {
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()

	latency := sim.Latency{Min: 600 * time.Millisecond, Max: 2500 * time.Millisecond}
	openai := sim.New(sim.Config{
		Latency: latency, Keys: map[string]string{"made-up-1": "production", "made-up-2": "research"},
		Models: map[string]sim.Model{
			"gpt-4o":      {Limits: sim.Limits{RPM: 500, TPM: 60_000}},
			"gpt-4o-mini": {Limits: sim.Limits{RPM: 500, TPM: 100_000}},
		},
	})
	anthropic := sim.New(sim.Config{Type: sim.Anthropic, Latency: latency, Limits: sim.Limits{RPM: 200, ITPM: 50_000, OTPM: 16_000}})
	// The rest of the world shares one port: the two providers, and the tenants' webhooks.
	world := http.NewServeMux()
	world.Handle("/openai/", http.StripPrefix("/openai", openai))
	world.Handle("/anthropic/", http.StripPrefix("/anthropic", anthropic))
	world.Handle("/hooks/", &receiver{})

	return serving(nil, world, func(worldURL string) error {
		// One secret stands behind every tenant's key, since --listen may open the port to others.
		cast := &cast{provider: openai, hooks: worldURL + "/hooks/", secret: rand.Text()}
		adminKey := cmp.Or(s.AdminKey, "demo-"+strings.ToLower(rand.Text()))
		values := map[string]string{"WORLD": worldURL, "SECRET": cast.secret, "ADMIN_KEY": adminKey}
		lookup := func(name string) (string, bool) { value, ok := values[name]; return value, ok }
		return withWeir(ctx, watchConfig, lookup, func(weir http.Handler) error {
			return serving(listener, weir, func(url string) error {
				s.announce(out, url, adminKey)
				cast.perform(ctx, url, s.Cycle, out)
				return nil
			})
		})
	})
}

func (s Show) announce(out io.Writer, url, adminKey string) {
	if s.AdminKey != "" {
		adminKey = "that of WEIR_ADMIN_KEY"
	}
	fmt.Fprintf(out, `Four tenants share two simulated providers. An overload and an outage come round every %.0f s.

  Dashboard   %s/
  Admin key   %s

Ctrl-C stops the demo and deletes its data.

`, s.Cycle.Seconds(), url, adminKey)
}
