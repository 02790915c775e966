package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/sim"
)

func simCommand() *cobra.Command {
	var (
		cfg                  sim.Config
		all                  sim.Model
		listen               string
		keys, models, faults []string
	)
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run a strict provider simulator",
		Long: "Run a provider that meters, refuses and fails as the real ones do.\n" +
			"GET /sim/stats reports what it saw; POST and DELETE /sim/faults inject and clear faults.",
		Example: "  weir sim --rpm 500 --tpm 30000\n" +
			"  weir sim --type anthropic --itpm 80000 --otpm 16000 --latency-per-output-token 10ms\n" +
			"  weir sim --fault overloaded,model=gpt-4o,for=1m",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.Limits, cfg.Latency, cfg.ContextWindow = all.Limits, all.Latency, all.ContextWindow
			if err := completeSimConfig(&cfg, keys, models, faults); err != nil {
				return err
			}
			return serveSim(cmd.Context(), cmd.OutOrStdout(), listen, cfg)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&listen, "listen", "127.0.0.1:9000", "address to listen on")
	f.StringVar((*string)(&cfg.Type), "type", string(sim.OpenAI), fmt.Sprint("vendor to imitate: ", sim.Types()))
	f.StringVar((*string)(&cfg.Charging), "charging", "", "charging rule: upfront, usage, window or input (default: the vendor's)")
	simModelFlags(f, &all)
	f.StringArrayVar(&models, "model", nil, "one model's own limits, latency, context-window or pool, as `NAME,tpm=9000,...`; repeatable")
	f.StringArrayVar(&keys, "key", nil, "accept only these keys, each as `KEY[=ACCOUNT]`; repeatable")
	f.BoolVar(&cfg.PerSecond, "per-second", false, "hold each per-minute limit to a sixtieth a second")
	f.DurationVar(&cfg.RequestWindow, "request-window", 10*time.Second, "span over which the window rule checks requests")
	f.BoolVar(&cfg.FreeFailures, "free-failures", false, "do not count refused calls against request limits")
	f.IntVar(&cfg.MaxQueued, "max-queued", 0, "calls that vllm and ollama hold before they answer 503 (default: the vendor's)")
	f.StringVar((*string)(&cfg.Headers), "headers", "", "spoil the rate-limit headers: off, stale, unknown or zero")
	f.Float64Var(&cfg.Neighbour.Share, "neighbour", 0, "share of every limit that another program uses, such as 0.4")
	f.BoolVar(&cfg.Neighbour.Bursty, "neighbour-bursty", false, "the neighbour uses its share in bursts")
	f.IntVar(&cfg.ChunkTokens, "chunk-tokens", 4, "tokens in a stream chunk")
	f.DurationVar(&cfg.ChunkInterval, "chunk-interval", 0, "least time between stream chunks")
	f.IntVar(&cfg.OutputTokens, "output-tokens", 16, "length of an answer that no directive steers")
	f.IntVar(&cfg.Credit, "credit", 0, "tokens that each account may use")
	f.DurationVar(&cfg.CacheTTL, "cache-ttl", 0, "turn on automatic prompt caching, for this long")
	f.StringArrayVar(&faults, "fault", nil, fmt.Sprint("inject `KIND[,setting=value...]`; repeatable; kinds: ", sim.FaultKinds()))
	f.IntVar(&cfg.Record, "record", 0, "keep this many requests for GET /sim/requests")
	f.Uint64Var(&cfg.Seed, "seed", 0, "seed for latency, bursts and fault probability")
	return cmd
}

// simModelFlags declares the settings that are both flags and fields of --model.
func simModelFlags(f *pflag.FlagSet, m *sim.Model) {
	f.IntVar(&m.Limits.RPM, "rpm", 0, "requests a minute, for each account and model")
	f.IntVar(&m.Limits.RPS, "rps", 0, "requests a second")
	f.IntVar(&m.Limits.RPD, "rpd", 0, "requests a day")
	f.IntVar(&m.Limits.TPM, "tpm", 0, "tokens a minute")
	f.IntVar(&m.Limits.ITPM, "itpm", 0, "input tokens a minute")
	f.IntVar(&m.Limits.OTPM, "otpm", 0, "output tokens a minute")
	f.IntVar(&m.Limits.TPD, "tpd", 0, "tokens a day")
	f.IntVar(&m.Limits.Concurrency, "concurrency", 0, "calls at once")
	f.IntVar(&m.ContextWindow, "context-window", 0, "tokens that a call may hold")
	f.DurationVar(&m.Latency.Base, "latency", 0, "time before the first token")
	f.DurationVar(&m.Latency.PerInputToken, "latency-per-input-token", 0, "added for each input token")
	f.DurationVar(&m.Latency.PerOutputToken, "latency-per-output-token", 0, "added for each output token")
	f.DurationVar(&m.Latency.Min, "latency-min", 0, "low end of a random latency")
	f.DurationVar(&m.Latency.Max, "latency-max", 0, "high end of a random latency")
}

func completeSimConfig(cfg *sim.Config, keys, models, faults []string) error {
	cfg.Keys, cfg.Models = map[string]string{}, map[string]sim.Model{}
	for _, text := range keys {
		key, account, _ := strings.Cut(text, "=")
		cfg.Keys[key] = account
	}
	for _, text := range models {
		var m sim.Model
		settings := pflag.NewFlagSet("model", pflag.ContinueOnError)
		simModelFlags(settings, &m)
		settings.StringVar(&m.Pool, "pool", "", "")
		fields := strings.Split(text, ",")
		for _, field := range fields[1:] {
			name, value, _ := strings.Cut(field, "=")
			if err := settings.Set(name, value); err != nil {
				return fmt.Errorf("--model %s: %w; write it as NAME,tpm=9000,latency=1s", text, err)
			}
		}
		cfg.Models[fields[0]] = m
	}
	for _, text := range faults {
		fault, err := sim.ParseFault(text)
		if err != nil {
			return fmt.Errorf("--fault: %w", err)
		}
		cfg.Faults = append(cfg.Faults, fault)
	}
	return cfg.Validate()
}

// serveSim serves until it is interrupted, then prints what it saw.
func serveSim(ctx context.Context, out io.Writer, address string, cfg sim.Config) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	provider := sim.New(cfg)
	server := &http.Server{Handler: provider, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	fmt.Fprintf(out, "Simulating %s at http://%s%s\n", cfg.Type, listener.Addr(), cfg.Type.BasePath())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	stats := provider.Stats()
	fmt.Fprintf(out, "%d calls, %d succeeded, %d got a 429\n", stats.Calls, stats.Successes, stats.RateLimited)
	if stats.Binding != "" {
		fmt.Fprintf(out, "%.1f%% of %s used\n", 100*stats.QuotaUsed, stats.Binding)
	}
	return nil
}
