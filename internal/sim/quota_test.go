package sim_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/sim"
)

func inBubble(t *testing.T, name string, f func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func TestPromptIsCountedExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, out := rapid.IntRange(1, 6000).Draw(t, "in"), rapid.IntRange(1, 900).Draw(t, "out")
		c := start(sim.Config{Type: rapid.SampledFrom(sim.Types()).Draw(t, "type")})
		tag, prompt := rapid.StringN(1, 9, -1).Draw(t, "tag"), sim.Prompt(in, out)
		c.post(c.request(sim.Tagged(tag, prompt), 500, rapid.Bool().Draw(t, "stream")))
		if s := c.Stats(); s.InputTokens != in || s.OutputTokens != min(out, 500) || s.ByTag[tag] != 1 {
			t.Fatalf("got %+v", s)
		}
		if over := float64(in) / (float64(len(prompt)) / 4); in > 300 && (over < 1.04 || over > 1.16) {
			t.Fatalf("the count is %.3f times four characters a token", over)
		}
	})
}

func TestChargingRules(t *testing.T) {
	estimate := float64((len(sim.Prompt(1000, 50)) + 3) / 4)
	for _, tt := range []struct {
		rule      sim.Charging
		maxTokens int
		want      float64
	}{
		{sim.UpFront, 4000, 4000}, {sim.UpFront, 100, estimate}, {sim.PerMinute, 100, estimate + 100},
		{sim.OnUsage, 4000, 1050}, {sim.InputOnly, 4000, 1000},
	} {
		inBubble(t, string(tt.rule), func(t *testing.T) {
			c := start(sim.Config{Charging: tt.rule, Limits: sim.Limits{TPM: 10_000}})
			c.ask(1000, 50, tt.maxTokens)
			equal(t, "limit", c.Stats().Limits[0], sim.LimitStats{Account: "default", Model: "m", Limit: "tpm", Charged: tt.want, Allowed: 10_000, Used: tt.want / 10_000})
		})
	}
}

// A client that never lets up must get exactly the quota: the figures here come from arithmetic, not from Stats.
func TestGreedyClientGetsTheQuota(t *testing.T) {
	rpm, tpm := sim.Limits{RPM: 120}, sim.Limits{TPM: 12_000}
	for name, tt := range map[string]struct {
		cfg       sim.Config
		low, high float64 // successes in five minutes, at 100 tokens each
	}{
		"requests":         {sim.Config{Limits: rpm}, 719, 720},
		"tokens":           {sim.Config{Limits: tpm}, 719, 720},
		"by the second":    {sim.Config{Limits: tpm, PerSecond: true}, 600, 602},
		"steady neighbour": {sim.Config{Limits: tpm, Neighbour: sim.Neighbour{Share: 0.4}}, 479, 480},
		"bursty neighbour": {sim.Config{Limits: tpm, Neighbour: sim.Neighbour{Share: 0.4, Bursty: true}}, 480, 640},
		"output":           {sim.Config{Type: sim.Anthropic, Limits: sim.Limits{OTPM: 1200}}, 719, 721},
		"request windows":  {sim.Config{Type: sim.Azure, Limits: rpm}, 600, 600},
	} {
		inBubble(t, name, func(t *testing.T) {
			tt.cfg.FreeFailures = true
			c := start(tt.cfg)
			for range 3000 {
				c.ask(10, 10, 100)
				time.Sleep(100 * time.Millisecond)
			}
			s := c.Stats()
			within(t, "successes", float64(s.Successes), tt.low, tt.high)
			within(t, "quota used", s.QuotaUsed, 0.995, 1)
			equal(t, "429s", s.RateLimited, 3000-s.Successes)
		})
	}
}

func TestIdleQuotaCountsAsUnused(t *testing.T) {
	for rule, want := range map[sim.Charging]float64{sim.UpFront: 271.0 / 660, sim.PerMinute: 0.5} {
		inBubble(t, string(rule), func(t *testing.T) {
			c := start(sim.Config{Charging: rule, Limits: sim.Limits{RPM: 120, TPM: 1_000_000}})
			for range 271 {
				c.ask(10, 10, 100)
				time.Sleep(time.Second)
			}
			within(t, "quota used", c.Stats().QuotaUsed, want-0.005, want+0.005)
			equal(t, "binding", c.Stats().Binding, "rpm")
		})
	}
}

func TestLimitHeaders(t *testing.T) {
	for vendor, want := range map[sim.Type]map[string]string{
		sim.OpenAI:     {"x-ratelimit-remaining-requests": "499", "x-ratelimit-reset-requests": "120ms", "x-ratelimit-remaining-tokens": "58000"},
		sim.Azure:      {"x-ratelimit-reset-tokens": "60", "x-ratelimit-renewalperiod-requests": "60"},
		sim.Anthropic:  {"anthropic-ratelimit-input-tokens-remaining": "29000", "anthropic-ratelimit-requests-reset": "2000-01-01T00:00:01Z"},
		sim.Mistral:    {"x-ratelimit-remaining-tokens-minute": "58600", "x-ratelimit-tokens-query-cost": "1410"},
		sim.Groq:       {"x-ratelimit-limit-requests": "1000"},
		sim.OpenRouter: {"x-ratelimit-remaining": "499"},
		sim.Gemini:     {"x-ratelimit-limit-requests": ""},
	} {
		inBubble(t, string(vendor), func(t *testing.T) {
			// The call is slow, and its headers must still describe its arrival.
			c := start(sim.Config{Type: vendor, Limits: sim.Limits{RPM: 500, RPD: 1000, TPM: 60_000, ITPM: 30_000}, Latency: sim.Latency{Base: time.Minute}})
			r := c.ask(1400, 10, 2000)
			for name, value := range want {
				equal(t, name, r.header.Get(name), value)
			}
		})
	}
	for mode, want := range map[sim.Headers]string{"": "3", sim.HeadersOff: "", sim.HeadersStale: "4", sim.HeadersUnknown: "-1", sim.HeadersZero: "0"} {
		inBubble(t, "mode "+string(mode), func(t *testing.T) {
			c := start(sim.Config{Limits: sim.Limits{RPM: 5}, Headers: mode})
			c.ask(5, 5, 5)
			equal(t, "remaining", c.ask(5, 5, 5).header.Get("x-ratelimit-remaining-requests"), want)
		})
	}
}

func TestRefusals(t *testing.T) {
	inBubble(t, "the wait is exact", func(t *testing.T) {
		c := start(sim.Config{Type: sim.Gemini, Limits: sim.Limits{TPM: 600}})
		c.ask(600, 5, 5)
		r := c.ask(100, 5, 5)
		equal(t, "quota", r.get("error.details.0.violations.0.quotaValue").Str, "600")
		wait, err := time.ParseDuration(r.get("error.details.1.retryDelay").Str)
		must(t, err)
		time.Sleep(wait - 2*time.Millisecond)
		equal(t, "just before", c.ask(100, 5, 5).status, 429)
		time.Sleep(2 * time.Millisecond)
		equal(t, "on time", c.ask(100, 5, 5).status, 200)
	})
	inBubble(t, "failures count", func(t *testing.T) {
		c := start(sim.Config{Limits: sim.Limits{RPM: 2, TPM: 100}})
		contains(t, c.ask(5, 5, 101).body, "Request too large")
		c.ask(5, 5, 101)
		equal(t, "type", c.ask(5, 5, 5).get("error.type").Str, "requests")
	})
	inBubble(t, "accounts and pools", func(t *testing.T) {
		c := start(sim.Config{
			Limits: sim.Limits{RPM: 1}, Keys: map[string]string{"a1": "a", "a2": "a", "b": "b"},
			Models: map[string]sim.Model{"twin": {Pool: "m"}},
		})
		for _, tt := range []struct {
			key, model string
			want       int
		}{{"a1", "m", 200}, {"a2", "m", 429}, {"a1", "twin", 429}, {"a1", "other", 200}, {"b", "m", 200}, {"c", "m", 401}} {
			c.key, c.model = tt.key, tt.model
			equal(t, tt.key+" "+tt.model, c.ask(5, 5, 5).status, tt.want)
		}
		equal(t, "calls of a1", c.Stats().ByKey["a1"].Calls, 3)
	})
	inBubble(t, "context and credit", func(t *testing.T) {
		c := start(sim.Config{ContextWindow: 100, Credit: 50})
		equal(t, "code", c.ask(60, 5, 41).get("error.code").Str, "context_length_exceeded")
		equal(t, "status", c.ask(60, 5, 40).status, 200)
		equal(t, "code", c.ask(5, 5, 5).get("error.code").Str, "insufficient_quota")
		c.AddCredit("default", 50)
		equal(t, "status", c.ask(5, 5, 5).status, 200)
	})
}

func TestConcurrency(t *testing.T) {
	for vendor, want := range map[sim.Type]struct{ ok, refusal, seconds int }{sim.DeepSeek: {2, 429, 1}, sim.Ollama: {5, 503, 3}} {
		inBubble(t, string(vendor), func(t *testing.T) {
			c := start(sim.Config{Type: vendor, Limits: sim.Limits{Concurrency: 2}, MaxQueued: 3, Latency: sim.Latency{Base: time.Second}})
			began := time.Now()
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() { c.ask(5, 5, 5) })
			}
			wg.Wait()
			s := c.Stats()
			equal(t, "successes", s.Successes, want.ok)
			equal(t, "refusals", s.ByStatus[want.refusal], 8-want.ok)
			equal(t, "in flight", s.InFlight, 0)
			equal(t, "time", time.Since(began), time.Duration(want.seconds)*time.Second)
		})
	}
}

func TestLatency(t *testing.T) {
	perToken := sim.Latency{Base: time.Second, PerInputToken: time.Millisecond, PerOutputToken: 20 * time.Millisecond}
	for name, tt := range map[string]struct {
		cfg       sim.Config
		stream    bool
		low, high float64
	}{
		"by token": {sim.Config{Latency: perToken}, false, 3.5, 3.5},
		"streamed": {sim.Config{Latency: perToken}, true, 3.5, 3.5},
		"range":    {sim.Config{Latency: sim.Latency{Min: 5 * time.Second, Max: 30 * time.Second}}, false, 5, 30},
		"paced":    {sim.Config{ChunkTokens: 1, ChunkInterval: 20 * time.Millisecond}, true, 2, 2},
	} {
		inBubble(t, name, func(t *testing.T) {
			c, began := start(tt.cfg), time.Now()
			c.post(c.request(sim.Prompt(500, 100), 100, tt.stream))
			within(t, "seconds", time.Since(began).Seconds(), tt.low, tt.high)
		})
	}
}

func TestAutomaticCaching(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(sim.Config{CacheTTL: time.Minute, Keys: map[string]string{"key": "a", "other": "b"}})
		cached := func(question string) float64 {
			return c.post(c.request(sim.Prompt(3000, 5)+strings.Repeat(question, 100), 5, false)).get("usage.prompt_tokens_details.cached_tokens").Num
		}
		equal(t, "first", cached(" why"), 0)
		within(t, "shared prefix", cached(" how"), 2800, 3000)
		c.key = "other"
		equal(t, "other account", cached(" why"), 0)
		time.Sleep(time.Minute)
		equal(t, "expired", cached(" why"), 0)
	})
}
