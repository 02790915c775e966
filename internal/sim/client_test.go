package sim_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/weir/weir/internal/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// reply is all that a client sees of a call.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r reply) get(path string) gjson.Result { return gjson.Get(r.body, path) }

// caller makes calls in a vendor's own dialect.
type caller struct {
	*sim.Server
	vendor     sim.Type
	key, model string
}

func start(cfg sim.Config) caller { return caller{sim.New(cfg), cfg.Type, "key", "m"} }

func (c caller) do(ctx context.Context, method, path, body string) reply {
	r, err := http.NewRequestWithContext(ctx, method, "http://sim"+path, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	r.Header.Set("Authorization", "Bearer "+c.key)
	r.Header.Set("X-Goog-Api-Key", c.key)
	r.Header.Set("Anthropic-Version", "2023-06-01")
	resp, err := c.RoundTrip(r)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(got), err}
}

func (c caller) post(path, body string) reply {
	return c.do(context.Background(), http.MethodPost, path, body)
}

func (c caller) request(prompt string, maxTokens int, stream bool) (path, body string) {
	switch path = c.vendor.BasePath() + "/chat/completions"; c.vendor {
	case sim.Gemini:
		path = "/v1beta/models/" + c.model + ":generateContent"
		if stream {
			path = "/v1beta/models/" + c.model + ":streamGenerateContent?alt=sse"
		}
		return path, fmt.Sprintf(`{"contents":[{"parts":[{"text":%q}]}],"generationConfig":{"maxOutputTokens":%d}}`, prompt, maxTokens)
	case sim.Anthropic:
		path = "/v1/messages"
	case sim.Azure:
		path = "/openai/deployments/" + c.model + "/chat/completions?api-version=2024-10-21"
	}
	return path, fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}],"max_tokens":%d,"stream":%t}`, c.model, prompt, maxTokens, stream)
}

func (c caller) ask(input, output, maxTokens int) reply {
	return c.post(c.request(sim.Prompt(input, output), maxTokens, false))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s = %v, want from %v to %v", what, got, low, high)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from %.600s", want, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
