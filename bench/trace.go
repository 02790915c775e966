package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/traces"
)

const maxTokens = traces.MaxOutput

// size is a request's tokens.
type size struct{ input, output int }

// trace is a series of sizes, and where it came from.
type trace struct {
	sizes  []size
	credit string
}

// loadTrace reads a CSV file, or draws sizes when path is empty.
func loadTrace(path string, seed uint64) (trace, error) {
	if path == "" {
		return drawTrace(seed), nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return trace{}, fmt.Errorf("-trace: %w", err)
	}
	sizes, err := parseTrace(string(data))
	if err != nil {
		return trace{}, fmt.Errorf("-trace %s: %w", path, err)
	}
	return trace{sizes, fmt.Sprintf("`%s` (%s rows, SHA-256 %.6x…), in the format of Azure's LLM inference traces: "+
		`Patel et al., "Splitwise: Efficient generative LLM inference using phase splitting", ISCA 2024, CC-BY 4.0`,
		filepath.Base(path), count(len(sizes)), sha256.Sum256(data))}, nil
}

func parseTrace(text string) ([]size, error) {
	rows, err := traces.Parse(text)
	return sizesOf(rows), err
}

func sizesOf(rows []traces.Row) []size {
	sizes := make([]size, len(rows))
	for i, row := range rows {
		sizes[i] = size{row.Input, row.Output}
	}
	return sizes
}

func drawTrace(seed uint64) trace {
	return trace{sizesOf(traces.Draw(seed)), fmt.Sprintf("No trace was given, so sizes are drawn (log-normal, seed %d): about 1,150 tokens in and 200 out", seed)}
}

// task is one request to send, as a job, a live call or a line of a file.
type task struct {
	size
	id      string // also its tag at the provider
	request []byte
}

// tasks builds n requests from the trace's first rows, starting again when they run out.
func (t trace) tasks(prefix string, n int, capped bool) []task {
	limit := ""
	if capped {
		limit = fmt.Sprintf(`"max_tokens":%d,`, maxTokens)
	}
	tasks := make([]task, n)
	for i := range tasks {
		s, id := t.sizes[i%len(t.sizes)], fmt.Sprint(prefix, "-", i)
		tasks[i] = task{s, id, chatRequest(limit, sim.Tagged(id, sim.Prompt(s.input, s.output)))}
	}
	return tasks
}

// chatRequest has one message. Each of the extra fields ends in a comma.
func chatRequest(extraFields, prompt string) []byte {
	return fmt.Appendf(nil, `{"model":%q,%s"messages":[{"role":"user","content":%s}]}`, model, extraFields, gjson.AppendJSONString(nil, prompt))
}

// check reports an answer that is not the one to this task, which its token counts tell.
func (t task) check(completion gjson.Result) error {
	usage := completion.Get("usage")
	got := size{int(usage.Get("prompt_tokens").Int()), int(usage.Get("completion_tokens").Int())}
	if got != t.size || completion.Get("choices.0.message.content").Str == "" {
		return fmt.Errorf("%s wants an answer with %d tokens in and %d out, but got %.300s", t.id, t.input, t.output, completion.Raw)
	}
	return nil
}
