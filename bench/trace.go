package main

import (
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
)

// maxTokens is the longest answer in Azure's trace, and so the cap that its callers could all have sent.
const maxTokens = 1000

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
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).ReadAll()
	if err != nil {
		return nil, err
	}
	column := func(name string) int {
		return slices.IndexFunc(records[0], func(head string) bool { return strings.EqualFold(strings.TrimSpace(head), name) })
	}
	if len(records) < 2 || min(column("ContextTokens"), column("GeneratedTokens")) < 0 {
		return nil, errors.New("it needs a header with the columns ContextTokens and GeneratedTokens, and a row")
	}
	const most = 1 << 20
	in, out := column("ContextTokens"), column("GeneratedTokens")
	var sizes []size
	for i, record := range records[1:] {
		input, errIn := strconv.Atoi(strings.TrimSpace(record[in]))
		output, errOut := strconv.Atoi(strings.TrimSpace(record[out]))
		if errIn != nil || errOut != nil || min(input, output) < 0 || max(input, output) > most {
			return nil, fmt.Errorf("row %d: %q and %q must be token counts from 0 to %s", i+1, record[in], record[out], count(most))
		}
		sizes = append(sizes, size{max(input, 1), min(max(output, 1), maxTokens)})
	}
	return sizes, nil
}

// drawTrace gives log-normal sizes with the medians, means and maxima of Azure's conversation trace of 2023.
func drawTrace(seed uint64) trace {
	r := rand.New(rand.NewPCG(seed, 0))
	draw := func(median, mean float64, most int) int {
		spread := math.Sqrt(2 * math.Log(mean/median))
		return min(int(math.Ceil(median*math.Exp(spread*r.NormFloat64()))), most)
	}
	sizes := make([]size, 20_000)
	for i := range sizes {
		sizes[i] = size{draw(1020, 1155, 14_050), draw(129, 211, maxTokens)}
	}
	return trace{sizes, fmt.Sprintf("No trace was given, so sizes are drawn (log-normal, seed %d): about 1,150 tokens in and 200 out", seed)}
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
