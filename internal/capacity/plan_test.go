package capacity

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/weir/weir/internal/config"
)

func planOf(t *testing.T, yaml string) Plan {
	t.Helper()
	const providers = `providers:
  openai: {type: openai, keys: [{secret: a}]}
  claude: {type: anthropic, keys: [{secret: a}]}
  two: {type: mistral, keys: [{secret: a}, {secret: b, account: more}]}
`
	cfg, err := config.Parse("weir.yaml", []byte(providers+yaml), config.RoleCheck, os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	return Make(cfg, Request{InputTokens: 1000, OutputTokens: 200, MaxTokens: 2000, LatencySeconds: 6})
}

func describe(l Line) string {
	if l.Capacity == nil {
		return "unknown"
	}
	return fmt.Sprintf("%v %.4g a minute, %d at once", l.Binds, l.RequestsPerMinute, l.Concurrency)
}

func TestWhichLimitBinds(t *testing.T) {
	for yaml, want := range map[string]string{
		"models: {m: {provider: openai}}":                                                           "unknown",
		"models: {m: {provider: openai, limits: {rpm: 500, tpm: 60000}}}":                           "[m tpm] 30 a minute, 3 at once",
		"models: {m: {provider: openai, limits: {rpm: 500, tpm: 1500}}}":                            "[m tpm] 0 a minute, 0 at once",
		"models: {m: {provider: openai, limits: {rpm: 500, rpd: 14400}}}":                           "[m rpd] 10 a minute, 1 at once",
		"models: {m: {provider: openai, limits: {rpm: 500, concurrency: 7}}}":                       "[m concurrency] 70 a minute, 7 at once",
		"models: {m: {provider: claude, limits: {itpm: 100000, otpm: 8000}}}":                       "[m otpm] 40 a minute, 4 at once",
		"models: {m: {provider: two, limits: {tpm: 120000}, accounts: {more: {limits: {rpm: 5}}}}}": "[m tpm m rpm] 105 a minute, 11 at once",
		"models: {m: {provider: openai, price: {input: 8, output: 10}}}\nlimits: {usd_per_day: 72}": "[global usd_per_day] 5 a minute, 1 at once",
	} {
		if got := describe(planOf(t, yaml).Models[0]); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", yaml, got, want)
		}
	}
}

func TestRoutesAndTheirFallbacks(t *testing.T) {
	p := planOf(t, `models:
  a: {provider: openai, limits: {rpm: 100}, context_window: 9000, price: {input: 1, output: 1}}
  alias: {provider: openai, upstream: a, price: {input: 1, output: 1}}
  fine: {provider: openai, limits: {rpm: 30}, context_window: 9000, price: {input: 2, output: 2}}
  poor: {provider: openai, limits: {rpm: 29}, context_window: 8000, price: {input: 4, output: 4}}
routes:
  failover: {models: [a, fine]}
  spill: {models: [a, alias, fine, poor], spill_after: 1s, max_cost_ratio: 3}
`)
	var got []string
	for _, r := range p.Routes {
		got = append(got, describe(r))
	}
	for _, w := range p.Warnings {
		got = append(got, w.Code+" "+w.Model)
	}
	want := []string{"[a rpm] 100 a minute, 10 at once", "[a rpm fine rpm] 130 a minute, 13 at once", "small_fallback poor", "smaller_context poor", "dearer_fallback poor"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
