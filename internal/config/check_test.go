package config

import (
	"fmt"
	"strings"
	"testing"
)

// Each case is added to minimal, so it starts on line 5, and must give one problem alone.
var slips = []struct{ text, want string }{
	{"retension: 1h", `:5: retension: unknown key; did you mean "retention"?`},
	{"plugins: {}", `:5: plugins: unknown key; use one of listen,`},
	{"public_url: weir.example.com", `:5: public_url: not a URL`},
	{"notify: {webhook: {allow: [intranet]}}", `:5: notify.webhook.allow[0]: not an address or a range`},
	{"notify: {webhook: {secret: short}}", `:5: notify.webhook.secret: a webhook secret is whsec_`},
	{"notify: {email: {from: weir@example.com}}", `:5: notify.email: smtp and from go together`},
	{"notify: {email: {smtp: mail.example.com, from: weir@example.com}}", `:5: notify.email: the server is not an SMTP URL`},
	{"tenants: {acme: {key: k, webhook: 'http://10.0.0.1/'}}", `:5: tenants.acme.webhook: "10.0.0.1" is a private`},
	{"  b: {provder: openai}", `:5: models.b.provder: unknown key; did you mean "provider"?`},
	{"  b: {provider: opnai}", `:5: models.b.provider: no provider is named "opnai"; did you mean "openai"?`},
	{"  b: {provider: '${KEY}'}", `no provider is named "${KEY}"`},
	{"  b:", ":5: models.b.provider: is required"},
	{"  gpt: {provider: openai}", ":5: models.gpt: already set on line 4"},
	{"  b.1: {provider: openai, limits: {usd_per_day: 1}}", `models."b.1".limits.usd_per_day: this limit does not apply`},
	{"  b: {provider: openai, limits: {rpm: -1}}", "rpm: cannot be negative"},
	{"  b: {provider: openai, limits: {rpm: 0}}", "rpm: must be over 0"},
	{"  b: {provider: openai, limits: {tpm: 30.000}}", "tpm: not a whole number"},
	{"  b: {provider: openai, limits: {tpm: 1e19}}", "tpm: too large"},
	{"  b: {provider: openai, price: {input: -1}}", "price.input: cannot be negative"},
	{"  b: {provider: openai, timeouts: {idle: -1s}}", "idle: cannot be negative"},
	{"  b: {provider: openai, accounts: {lab: {}}}", `accounts.lab: no key of provider "openai"`},
	{"  b: {provider: openai, health: {kv_cache: 0.9}}", "health.metrics_url: kv_cache"},
	{"  b: {provider: openai, health: {ttft_rise: 0.5}}", "ttft_rise: must be over 1"},
	{"  b: {provider: openai, limits: {rpm: 1}}\n  c: {provider: openai, pool: b, limits: {rpm: 2}}", `:6: models.c.limits: differ from those of "b"`},
	{"routes: {gpt: {models: [gpt]}}", "routes.gpt: a model has this name too"},
	{"routes:\n  r:\n    models:\n      - gpt\n      - gtp", `:9: routes.r.models[1]: no model is named "gtp"`},
	{"routes: {r: {models: [gpt, gpt]}}", "already in this route"},
	{"routes: {r: {models: gpt}}", "needs a list but has a single value"},
	{"routes: {r: {models: [gpt], max_cost_ratio: 2}}", `model "gpt" has none`},
	{"limits: {usd_per_day: 5}", `limits.usd_per_day: a cap in USD needs every model's price`},
	{"plans: {p: {limits: {usd_per_month: 5}}}", `usd_per_month: a cap in USD`},
	{"plans: {p: {limits: {tokens: 5}}}", "tokens: this limit does not apply"},
	{"plans: {p: {routes: [x]}}", `no route or model is named "x"`},
	{"plans: {p: {routes: []}}", "routes: is empty"},
	{"plans: {p: {on_limit: '${KEY}'}}", "use wait or reject"},
	{"plans: {p: {max_priority: '${KEY}'}}", "use interactive, standard or batch"},
	{"tenants: {a: {key: hush}, b: {key: hush}}", "tenants.b.key: is the same as tenants.a.key"},
	{"admin_key: hush\ntenants: {a: {key: hush}}", "is the same as admin_key"},
	{"tenants: {a: }", "tenants.a.key: is required"},
	{"tenants: {a: hush}", "tenants.a: needs keys and values"},
	{`tenants: {a: {"key:hush-1"}}`, "put a space after the colon"},
	{"tenants: {a: {key: k, hush-1}}", "tenants.a: unknown key"},
	{"tenants: {a b: {key: k}}", "a tenant's name"},
	{"tenants: {a: {key: k, users: {plans: [x]}}}", `users.plans[0]: no plan is named "x"`},
	{"admin_key: ${NOPE}", "admin_key: the environment variable NOPE is not set"},
	{"admin_key: ${hush-1}", "starts no reference"},
	{"admin_key: ${file:absent}", "open absent"},
	{"admin_key: ''", "is empty"},
	{`admin_key: "hush\n1"`, "line break"},
	{"admin_key: *hush", "has no anchor"},
	{"admin_key: !hush x", "tags are not supported"},
	{"admin_key: 'hush", ":5: not valid YAML"},
	{"admin_key: |hush\n", ":5: not valid YAML"},
	{"admin_key: >hush\n", ":5: not valid YAML"},
	{"redis: {url: ${URL}}", "put quotes around a variable"},
	{"redis: {url: 'redis://:hush%@r'}", "redis.url: not a valid URL"},
	{"nats: {url: 'http://hush@n'}", "start it with nats://"},
	{"nats: {url: 'nats://n', listen: '127.0.0.1:1'}", "keep one of the two"},
	{"nats: {url: 'nats://n', tls: {cert: c}}", "cert and key go together"},
	{"nats: {replicas: 3}", "keeps one copy"},
	{"nats: {listen: ':4222'}", "loopback only"},
	{"limits: {tpm: 30,000}", "a comma has split a number"},
	{"listen:\u00a0x", "no-break spaces"},
	{"listen: 8080", "not a host and port"},
	{"retention: 72", "not a duration"},
	{"retention: 99999999d", "not a duration"},
	{"queue: {max_bytes: '1,5GB'}", "not a size"},
	{"retry: {budget: 10}", "from 0 to 1"},
	{"retry: {budget: NaN}", "not a number"},
	{"retry: {base: 1m}", "is over retry.cap"},
	{"priorities: {batch: {min_share: 0.95}}", "leave nothing"},
	{"worker:\n\tconcurrency: 1", ":6: not valid YAML"},
	{"---\nlisten: x", ":6: a second YAML document"},
	{"---\n---\nlisten: x", ":7: a second YAML document"},
	{"# caf\xe9", ":5: the text is not UTF-8"},
	{"plans: &a {p: *a}", "has no anchor"},
	{"plans: {<<: 1}", "<< merges"},
}

func TestEachSlipGivesOneProblem(t *testing.T) {
	for _, tc := range slips {
		t.Run(tc.want, func(t *testing.T) {
			_, err := Parse("weir.yaml", []byte(minimal+tc.text), RoleServer, env("KEY", "sk-hush-2"))
			refused(t, err, tc.want)
			if err != nil && strings.Contains(err.Error(), "\n") {
				t.Errorf("more than one problem:\n%v", err)
			}
		})
	}
}

func TestProblemsAreListedTogetherInOrder(t *testing.T) {
	text := `# a comment
models:
  m: {provider: gone}
providers:
  a: {type: azure}
  b: {type: opnai}
  c: {type: openai, api_version: v, base_url: "https://h?key=hush", keys: [{secret: hush}, {secret: hush}, {}]}
`
	_, err := Parse("f", []byte(strings.ReplaceAll(text, "\n", "\r\n")), RoleServer, env())
	var got []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		got = append(got, strings.Join(strings.Fields(line)[:2], " "))
	}
	same(t, got, []string{
		"f:3: models.m.provider:", "f:5: providers.a.base_url:", "f:5: providers.a.keys:", "f:6: providers.b.type:",
		"f:7: providers.c.base_url:", "f:7: providers.c.api_version:", "f:7: providers.c.keys[1].secret:", "f:7: providers.c.keys[2].secret:",
	})
}

func TestFilesThatAreNoConfig(t *testing.T) {
	bomb, unknown := "a0: &a0 [x, x]\n", ""
	for i := range 200 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		unknown += fmt.Sprintf("key%d: 1\n", i)
	}
	for _, tc := range []struct{ text, want string }{
		{"", "the file is empty"},
		{"# nothing\n", "the file is empty"},
		{"hush", "a config needs keys and values"},
		{"- {a: 1, a: 2}", "a config needs keys and values"},
		{"{}", "providers: is required"},
		{bomb, "aliases expand"},
		{unknown, "fix these 100 first"},
		{strings.Repeat("[", 1000), "nested too deeply"},
		{strings.Repeat("- ", 1000), "nested too deeply"},
		{strings.Repeat("k", 300) + ": 1", "over 256 bytes"},
		{strings.Repeat("k: 1\n", maxSiblings+1), "over 10000 keys"},
		{strings.Repeat("#", maxFileBytes+1), "over 1 MiB"},
	} {
		_, err := Parse("f", []byte(tc.text), RoleServer, env())
		refused(t, err, tc.want)
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range slips {
		f.Add(minimal + tc.text)
	}
	f.Add(minimal + "  b: &b {provider: openai, adapt: {set: {a: [1, !!str 2]}}}\n  ? c\n  : {<<: [*b]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") || strings.Contains(text, `\`) && strings.Contains(text, "$") {
			t.Skip("could name a file outside the test")
		}
		c, err := Parse("f", []byte(text), RoleServer, env("KEY", "1"))
		if (c == nil) == (err == nil) {
			t.Fatalf("got config %v and error %v", c, err)
		}
		if err != nil {
			return
		}
		for name, m := range c.Models {
			if _, ok := c.Route(name); !ok || len(c.Providers[m.Provider].Keys) == 0 {
				t.Errorf("model %q cannot be called", name)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, tenants := range []int{1, 1000, 10_000} {
		text := []byte(minimal + "tenants:\n")
		for i := range tenants {
			text = fmt.Appendf(text, "  t%d: {key: k%[1]d, limits: {rpm: 5}}\n", i)
		}
		b.Run(fmt.Sprint(tenants, "_tenants"), func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse("f", text, RoleServer, env()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
