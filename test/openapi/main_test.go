// Package openapi_test holds docs/openapi.yaml to Weir: to its routes, to the types that it encodes,
// and to the traffic of a running process.
package openapi_test

import (
	"fmt"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// load reads the file, and closes every object that does not say that it is open. The file leaves
// answers open, so that a generated client outlives a new field.
func load(t *testing.T) *openapi3.T {
	t.Helper()
	doc, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, schema := range doc.Components.Schemas {
		if more := &schema.Value.AdditionalProperties; len(schema.Value.Properties) > 0 && more.Has == nil {
			more.Has = new(false)
		}
	}
	return doc
}

// Each tenant's name is its key.
const weirYAML = `
public_url: https://weir.example.com
admin_key: operator
metrics_key: scraper
notify: {webhook: {allow: [127.0.0.1]}}
providers:
  openai: {type: openai, base_url: %q, keys: [{secret: sim-key}]}
  anthropic: {type: anthropic, base_url: %q, keys: [{secret: sim-key}]}
models:
  gpt: {provider: openai, price: {input: 1, output: 2}}
  vendor/claude: {provider: anthropic, price: {input: 1, output: 2}}
  refusing: {provider: openai}
  scarce: {provider: openai, limits: {rpd: 1}}
routes:
  chat: {models: [gpt, vendor/claude]}
  busy: {models: [scarce], degrade: {template: {text: We are busy.}}}
plans:
  pro: {limits: {rpm: 6000, tpm: 1000000}, session: {limits: {tokens: 100000}}}
  trial: {limits: {rpd: 1}, on_limit: reject}
tenants:
  acme: {key: acme, plan: pro, webhook: %[3]q, users: {default_plan: pro, plans: [pro, trial]}}
  small: {key: small, plan: trial, webhook: %[3]q, webhook_secret: whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=, max_queued: 1}
`

func serve(t *testing.T, webhook string) *weirtest.Process {
	openai := weirtest.NewProvider(t, sim.Config{Type: sim.OpenAI, Limits: sim.Limits{RPM: 60_000, TPM: 10_000_000}})
	openai.Inject(sim.Fault{Kind: sim.ContentPolicy, Model: "refusing"})
	anthropic := weirtest.NewProvider(t, sim.Config{Type: sim.Anthropic})
	return weirtest.Serve(t, fmt.Sprintf(weirYAML, openai.URL, anthropic.URL, webhook))
}
