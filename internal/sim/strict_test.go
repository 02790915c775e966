package sim_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/weir/weir/internal/sim"
)

const (
	hello      = `{"role":"user","content":"Hi"}`
	chatPath   = "/v1/chat/completions"
	geminiPath = "/v1beta/models/gemini-3-pro:generateContent"
	geminiHi   = `{"parts":[{"text":"Hi"}]}`
)

type rejection struct {
	vendor           sim.Type
	path, body, sign string
}

func rejections() []rejection {
	chat := func(vendor sim.Type, fields, sign string) rejection {
		return rejection{vendor, chatPath, `{"model":"m",` + fields + "}", sign}
	}
	claude := func(model, fields, sign string) rejection {
		return rejection{sim.Anthropic, "/v1/messages", `{"model":"claude-` + model + `","max_tokens":2000,` + fields + "}", sign}
	}
	gemini := func(fields, sign string) rejection {
		return rejection{sim.Gemini, geminiPath, "{" + fields + "}", sign}
	}
	const (
		hi      = `"messages":[` + hello + `]`
		use     = `{"type":"tool_use","id":"t","name":"f","input":{}}`
		result  = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"t"}]}`
		gCall   = `{"role":"model","parts":[{"functionCall":{"name":"f"}}]}`
		gResult = `{"parts":[{"functionResponse":{"name":"f","response":{}}}]}`
	)
	return []rejection{
		{sim.OpenAI, chatPath, `{"model":`, "not a valid JSON"},
		{sim.OpenAI, chatPath, `{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", "not a valid JSON"},
		{sim.OpenAI, "/v1/embeddings", `{"model":"m","input":[""]}`, "not empty"},
		{sim.OpenAI, "/v1/responses", `{"model":"m","input":"Hi","messages":[]}`, "Unknown parameter"},
		chat(sim.OpenAI, hi+`,"weir":{}`, "Unrecognized request argument"),
		chat(sim.OpenAI, hi+`,"temperature":3`, "temperature"),
		chat(sim.OpenAI, hi+`,"stream_options":{}`, "stream_options"),
		chat(sim.OpenAI, hi+`,"response_format":{"type":"json_object"}`, "the word 'json'"),
		chat(sim.OpenAI, `"messages":[{"role":"tool","tool_call_id":"a","content":"x"}]`, "preceding message"),
		chat(sim.Mistral, hi+`,"max_completion_tokens":5`, "Extra inputs"),
		chat(sim.Mistral, `"messages":[{"role":"developer","content":"x"}]`, "developer"),
		{sim.Anthropic, "/v1/messages", `{"model":"m",` + hi + "}", "max_tokens: Field required"},
		claude("opus-4-5", hi+`,"n":2`, "Extra inputs"),
		claude("opus-4-5", hi+`,"temperature":1.5`, "temperature"),
		claude("opus-4-7", hi+`,"temperature":0.5`, "not supported"),
		claude("opus-4-5", `"messages":[{"role":"system","content":"x"}]`, "Unexpected role"),
		claude("opus-4-6", `"messages":[`+hello+`,{"role":"assistant","content":"x"}]`, "prefill"),
		claude("opus-4-5", hi+`,"thinking":{"type":"adaptive"}`, "not supported"),
		claude("opus-4-7", hi+`,"thinking":{"type":"enabled","budget_tokens":1024}`, "not supported"),
		claude("opus-5-5", hi+`,"tools":[{"name":"f","input_schema":{"type":"object"}}],"tool_choice":{"type":"any"}`, "not supported"),
		claude("opus-4-5", `"messages":[`+hello+`,{"role":"assistant","content":[`+use+`]},`+hello+`]`, "followed by its result"),
		claude("opus-4-5", `"thinking":{"type":"enabled","budget_tokens":1024},"messages":[`+hello+`,{"role":"assistant","content":[`+use+`]},`+result+`]`, "Expected `thinking`"),
		gemini(`"contents":[`+geminiHi+`],"temperature":1`, "Unknown name"),
		gemini(`"contents":[{"role":"assistant","parts":[{"text":"x"}]}]`, "valid role"),
		gemini(`"contents":[`+geminiHi+`],"tools":[{"functionDeclarations":[{"name":"f","parameters":{"additionalProperties":false}}]}]`, "additionalProperties"),
		gemini(`"contents":[`+geminiHi+","+gCall+","+gResult+`]`, "thought_signature"),
		gemini(`"contents":[`+geminiHi+","+gResult+`]`, "number of function response parts"),
	}
}

func TestRejections(t *testing.T) {
	for _, tt := range rejections() {
		r := start(sim.Config{Type: tt.vendor}).post(tt.path, tt.body)
		equal(t, tt.sign+": is a 4xx", r.status == 400 || r.status == 422, true)
		contains(t, r.body, tt.sign)
	}
}

func TestAllInputIsCounted(t *testing.T) {
	for fields, want := range map[string]int64{
		`"messages":[{"role":"user","content":"Rivers, 2027"}]`:                                                         5,
		`"messages":[{"role":"user","content":"世界 река 🌊"}]`:                                                            6,
		`"messages":[` + hello + "," + hello + `]`:                                                                      6,
		`"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}]}]`: 765,
		`"messages":[` + hello + `],"tools":[{"type":"function","function":{"name":"f"}}]`:                              18,
	} {
		equal(t, fields, start(sim.Config{}).post(chatPath, `{"model":"m",`+fields+"}").get("usage.prompt_tokens").Int(), want)
	}
}

func TestAnswersConformToTheSchema(t *testing.T) {
	for _, text := range []string{
		`{"type":"object","properties":{"n":{"type":"integer","exclusiveMinimum":10,"multipleOf":4},"x":{"type":"number","maximum":-0.5}},"required":["n","x"]}`,
		`{"type":"array","minItems":3,"items":{"anyOf":[{"type":"string","minLength":12},{"type":"null"}]}}`,
		`{"type":"object","properties":{"kind":{"enum":["a","b"]},"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}},"required":["kind","next"]}`,
		`{"$defs":{"node":{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/node"}}},"required":["kids"]}},"$ref":"#/$defs/node"}`,
	} {
		doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		must(t, err)
		compiler := jsonschema.NewCompiler()
		must(t, compiler.AddResource("s.json", doc))
		schema := compiler.MustCompile("s.json")
		c := start(sim.Config{Faults: []sim.Fault{{Kind: sim.BreakSchema, Calls: 1}}})
		for _, conforms := range []bool{false, true} {
			r := c.post(chatPath, `{"model":"m","messages":[`+hello+`],"response_format":{"type":"json_schema","json_schema":{"name":"s","schema":`+text+"}}}")
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(r.get("choices.0.message.content").Str))
			must(t, err)
			equal(t, text+" conforms", schema.Validate(value) == nil, conforms)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, r := range rejections() {
		f.Add(r.body)
	}
	f.Add(`{"model":"m","messages":[{"role":"user","content":"[tools:2][think:3]x"}],"tools":[{"type":"function","function":{"name":"f","parameters":{"$ref":"#"}}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		for path, vendor := range map[string]sim.Type{
			chatPath: sim.Compatible, "/v1/responses": sim.OpenAI, "/v1/embeddings": sim.OpenAI, "/v1/messages": sim.Anthropic, geminiPath: sim.Gemini,
		} {
			r := start(sim.Config{Type: vendor}).do(context.Background(), http.MethodPost, path, body)
			checkWire(t, "", r, false)
		}
	})
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkInstantCall(b *testing.B) {
	for _, stream := range []bool{false, true} {
		for _, size := range []int{1, 100} {
			b.Run(strconv.Itoa(size)+"KB/stream="+strconv.FormatBool(stream), func(b *testing.B) {
				c := start(sim.Config{})
				path, body := c.request(sim.Prompt(size*270, 16), 100, stream)
				reader := strings.NewReader(body)
				r, w := httptest.NewRequest(http.MethodPost, path, io.NopCloser(reader)), discard{http.Header{}}
				b.ReportAllocs()
				for b.Loop() {
					reader.Reset(body)
					c.ServeHTTP(w, r)
				}
				if s := c.Stats(); s.Successes != s.Calls {
					b.Fatalf("calls failed: %v", s.ByStatus)
				}
			})
		}
	}
}
