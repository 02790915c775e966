// Package batches_test uses the Files and Batch API through OpenAI's own SDK.
package batches_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/testenv/weirtest"
)

var full = flag.Bool("full", false, "run 50,000 lines across the kills, and upload 200 MB")

const (
	// asProgram makes the test binary the weir program, for tests that need a real process.
	asProgram = "WEIR_TEST_AS_PROGRAM"
	// twoTenants have their names as their keys.
	twoTenants = "admin_key: operator\ntenants: {a: {key: a}, b: {key: b}}\n"
	fast       = "limits: {rpm: 10000000, tpm: 10000000000}"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Weir())
	}
	weirtest.Main(m)
}

// user is a tenant with the SDK.
type user struct {
	openai.Client
	t *testing.T
}

func userAt(t *testing.T, url, key string) user {
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	return user{openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey(key), option.WithHTTPClient(client)), t}
}

// got gives a call's result, and panics with its error, since it cannot also be passed the test.
func got[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, err error, status int, says string) {
	t.Helper()
	if e, ok := errors.AsType[*openai.Error](err); !ok || e.StatusCode != status || !strings.Contains(e.Message, says) {
		t.Errorf("got %v, want %d that says %q", err, status, says)
	}
}

// line is a Batch line whose calls the provider counts under its id.
func line(id, prompt string) string {
	return fmt.Sprintf(`{"custom_id":%q,"method":"POST","url":"/v1/chat/completions","body":%s}`+"\n", id, weirtest.Chat("chat", "[tag:"+id+"]"+prompt))
}

// lines asks for an answer of 1+n%7 tokens in line rN.
func lines(count int) string {
	var text strings.Builder
	for n := range count {
		text.WriteString(line(fmt.Sprint("r", n), fmt.Sprintf("[out:%d]Hello", 1+n%7)))
	}
	return text.String()
}

func (u user) tryUpload(text string) (*openai.FileObject, error) {
	return u.Files.New(u.t.Context(), openai.FileNewParams{File: openai.File(strings.NewReader(text), "in.jsonl", "application/jsonl"), Purpose: openai.FilePurposeBatch})
}

func (u user) order(fileID string, window openai.BatchNewParamsCompletionWindow) (*openai.Batch, error) {
	return u.Batches.New(u.t.Context(), openai.BatchNewParams{
		InputFileID: fileID, Endpoint: openai.BatchNewParamsEndpointV1ChatCompletions, CompletionWindow: window, Metadata: map[string]string{"for": "<b>é"},
	})
}

func (u user) start(text string) *openai.Batch {
	return got(u.order(got(u.tryUpload(text)).ID, openai.BatchNewParamsCompletionWindow24h))
}

func (u user) until(id, what string, holds func(*openai.Batch) bool) (b *openai.Batch) {
	u.t.Helper()
	weirtest.Eventually(u.t, what, func() bool {
		b = got(u.Batches.Get(u.t.Context(), id))
		return holds(b)
	})
	return b
}

func hasEnded(b *openai.Batch) bool { return b.CompletedAt+b.FailedAt+b.ExpiredAt+b.CancelledAt > 0 }

func (u user) ended(id string, want openai.BatchStatus) *openai.Batch {
	u.t.Helper()
	b := u.until(id, "the batch ends", hasEnded)
	if b.Status != want {
		u.t.Fatalf("want %s, got %s", want, b.RawJSON())
	}
	return b
}

func (u user) content(fileID string) []byte {
	response := got(u.Files.Content(u.t.Context(), fileID)) //nolint:bodyclose // closed below
	defer response.Body.Close()
	return got(io.ReadAll(response.Body))
}

// results reads an output or error file by custom_id. No id gives none.
func (u user) results(fileID string) map[string]gjson.Result {
	u.t.Helper()
	byID := map[string]gjson.Result{}
	if fileID == "" {
		return byID
	}
	for text := range bytes.Lines(u.content(fileID)) {
		result := gjson.ParseBytes(text)
		id := result.Get("custom_id").Str
		if _, twice := byID[id]; twice || !gjson.ValidBytes(text) {
			u.t.Fatalf("a line that is repeated or is not JSON: %.300s", text)
		}
		byID[id] = result
	}
	return byID
}

// answered checks that each of lines(count) has its own answer, and that the batch's sums are theirs.
func (u user) answered(b *openai.Batch, count int) {
	u.t.Helper()
	results := u.results(b.OutputFileID)
	equal(u.t, "answers", len(results), count)
	equal(u.t, "counts", b.RequestCounts.RawJSON(), fmt.Sprintf(`{"total":%d,"completed":%[1]d,"failed":0}`, count))
	var tokens int64
	for n := range count {
		result := results[fmt.Sprint("r", n)]
		if result.Get("response.body.usage.completion_tokens").Int() != int64(1+n%7) || result.Get("response.status_code").Int() != 200 {
			u.t.Fatalf("line r%d has %s", n, result.Raw)
		}
		tokens += result.Get("response.body.usage.total_tokens").Int()
	}
	equal(u.t, "tokens", b.Usage.TotalTokens, tokens)
}
