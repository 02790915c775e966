// Package sdks_test calls Weir with the vendors' own SDKs, changed in nothing but their base URL.
package sdks_test

import (
	"cmp"
	"flag"
	"fmt"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

var full = flag.Bool("full", false, "ask for a real minute's quota, which takes over half a minute")

func TestMain(m *testing.M) { weirtest.Main(m) }

const (
	tenantKey = "acme-key"
	tenants   = "tenants: {acme: {key: " + tenantKey + "}}\n"
	pixel     = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	cityJSON  = `{"city":"river"}`
)

// vendor is a simulated provider, and what a caller can expect of it.
type vendor struct {
	Type                             sim.Type
	Upstream                         string
	Thinks                           bool
	NoImages, NoSchema, NoEmbeddings bool
}

func vendors() []vendor {
	return []vendor{
		{Type: sim.OpenAI, Thinks: true},
		{Type: sim.Azure, Thinks: true},
		{Type: sim.Anthropic, Upstream: "claude-opus-4-6", Thinks: true, NoEmbeddings: true},
		{Type: sim.Gemini, Upstream: "gemini-3-pro", Thinks: true},
		{Type: sim.Mistral},
		{Type: sim.Compatible},
		{Type: sim.VLLM},
		{Type: sim.Ollama},
		{Type: sim.DeepSeek, NoImages: true, NoSchema: true, NoEmbeddings: true},
		{Type: sim.Qwen},
		{Type: sim.Groq, NoEmbeddings: true},
		{Type: sim.OpenRouter},
	}
}

// serve starts Weir with one model, chat.
func (v vendor) serve(t *testing.T) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{Type: v.Type, Record: 1, Keys: map[string]string{"sim-key": ""}})
	kind := sim.Compatible
	switch v.Type {
	case sim.OpenAI, sim.Azure, sim.Anthropic, sim.Gemini, sim.Mistral:
		kind = v.Type
	}
	return weirtest.Serve(t, fmt.Sprintf(`
providers: {sim: {type: %s, base_url: %q, keys: [{secret: sim-key}]}}
models: {chat: {provider: sim, upstream: %s}}
`, kind, provider.URL, cmp.Or(v.Upstream, "upstream"))+tenants), provider
}

func clientOf(weir *weirtest.Process) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(weir.URL+"/v1"), option.WithAPIKey(tenantKey), option.WithHTTPClient(weir.HTTP)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
