package providers

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// leastThinking is the smallest thinking budget that Anthropic takes.
const leastThinking = 1024

// anthropicRequest translates a chat request into a Messages request.
func (a *attempt) anthropicRequest(c *conversation) ([]byte, *Failure) {
	model := parseClaude(a.target.Upstream)
	maxTokens := cmp.Or(c.maxTokens, model.defaultMaxTokens())
	out := newObject(len(a.request.Raw) + 256)
	out.set("model", quote(a.target.Upstream))
	out.set("max_tokens", strconv.FormatInt(maxTokens, 10))
	if a.Needs.Has(Stream) {
		out.set("stream", "true")
	}
	system, messages := anthropicTurns(c.turns)
	if len(messages) == 0 {
		return nil, a.untranslatable("a request with no user message")
	}
	if len(system) > 0 {
		out.set("system", array(system))
	}
	out.set("messages", array(messages))
	if len(c.stop) > 0 {
		out.set("stop_sequences", view(marshal(c.stop)))
	}
	anthropicTools(&out, c)

	thinking, effort := "", ""
	switch budget := min(thinkingBudget(c.effort), maxTokens*3/4); {
	case c.effort == "" || c.effort == "none": // several models refuse to be told not to think
	case !model.thinksByBudget():
		effort = strings.Replace(c.effort, "minimal", "low", 1)
		if c.choice != "required" { // Anthropic cannot both think and be made to call a tool
			thinking = `{"type":"adaptive"}`
		}
	case maxTokens <= leastThinking:
		return nil, a.untranslatable("reasoning_effort within a cap of 1024 tokens or fewer")
	default:
		thinking = fmt.Sprintf(`{"type":"enabled","budget_tokens":%d}`, max(budget, leastThinking))
	}
	thinking = cmp.Or(string(rawOf(a.request.Get("thinking"))), thinking)
	if thinking != "" {
		out.set("thinking", thinking)
	}
	if config := anthropicOutputConfig(effort, c.schema); config != "" {
		out.set("output_config", config)
	}

	samples := model.takesSampling() && !a.Needs.Has(Reasoning) && a.anthropicVersion() == anthropicVersion
	if f := a.anthropicOptions(&out, c.options, samples); f != nil {
		return nil, f
	}
	return out.bytes(), nil
}

func anthropicOutputConfig(effort string, schema raw) string {
	var config merged
	if effort != "" {
		config.replace("effort", gjson.Parse(quote(effort)))
	}
	if schema != "" {
		config.replace("format", gjson.Parse(`{"type":"json_schema","schema":`+string(schema)+`}`))
	}
	return config.json()
}

// anthropicOptions writes the remaining fields. Sampling settings go only to a
// model that still has them; to any other, every value is an error.
func (a *attempt) anthropicOptions(out *object, options []option, samples bool) *Failure {
	for _, o := range options {
		switch o.name {
		case "temperature":
			if samples {
				out.set(o.name, strconv.FormatFloat(min(o.value.Num, 1), 'f', -1, 64))
			}
		case "top_p", "top_k":
			// Claude 4.1 and later take temperature or top_p, not both.
			if samples && (o.name == "top_k" || a.request.Get("temperature").Type == gjson.Null) {
				out.set(o.name, o.value.Raw)
			}
		case "cache_control":
			out.set(o.name, o.value.Raw)
		case "thinking":
		case "n", "frequency_penalty", "presence_penalty": // at their defaults, or Honours would have refused
		default:
			return a.untranslatable(fmt.Sprintf("the field %.40q", o.name))
		}
	}
	return nil
}

type anthropicTool struct {
	Name        string `json:"name"`
	Description raw    `json:"description,omitempty"`
	Schema      raw    `json:"input_schema"`
	Strict      bool   `json:"strict,omitempty"`
	Cache       raw    `json:"cache_control,omitempty"`
}

type anthropicToolChoice struct {
	Type    string `json:"type"`
	Name    string `json:"name,omitempty"`
	OneCall bool   `json:"disable_parallel_tool_use,omitempty"`
}

func anthropicTools(out *object, c *conversation) {
	if len(c.tools) == 0 {
		return
	}
	tools := make([]anthropicTool, len(c.tools))
	for i, t := range c.tools {
		schema := gjson.Parse(string(cmp.Or(t.parameters, `{"properties":{}}`)))
		if !schema.Get("type").Exists() {
			schema.Raw = with(schema, "type", `"object"`)
		}
		tools[i] = anthropicTool{t.name, t.description, raw(schema.Raw), t.strict, t.cache}
	}
	out.set("tools", view(marshal(tools)))

	choice := anthropicToolChoice{cmp.Or(c.choice, "auto"), c.chosen, c.oneCall && c.choice != "none"}
	switch {
	case c.chosen != "":
		choice.Type = "tool"
	case c.choice == "required":
		choice.Type = "any"
	case c.choice == "" && !c.oneCall:
		return
	}
	out.set("tool_choice", view(marshal(choice)))
}

// anthropicTurns lifts out the system text and joins neighbouring turns of one
// side, since all of a turn's tool results must come in the next user message.
func anthropicTurns(turns []turn) (system, messages []string) {
	var side string
	var blocks []string
	closeMessage := func() {
		if len(blocks) > 0 {
			messages = append(messages, `{"role":"`+side+`","content":`+array(blocks)+`}`)
		}
		blocks = nil
	}
	for _, t := range turns {
		own, role := anthropicBlocks(t), t.role
		switch {
		case len(own) == 0:
			continue
		case role == "system":
			system = append(system, own...)
			continue
		case role == "tool":
			role = "user"
		}
		if role != side {
			closeMessage()
		}
		side, blocks = role, append(blocks, own...)
	}
	closeMessage()
	return system, messages
}

func anthropicBlocks(t turn) (blocks []string) {
	cache := t.cache
	for _, p := range t.parts {
		if t.role == "tool" { // the mark belongs on the result, not inside it
			cache, p.cache = cmp.Or(cache, p.cache), ""
		}
		blocks = append(blocks, anthropicBlock(p))
	}
	if t.role == "tool" {
		content := ""
		if len(blocks) > 0 {
			content = `,"content":` + array(blocks)
		}
		blocks = []string{`{"type":"tool_result","tool_use_id":` + quote(anthropicCallID(t.answerTo)) + content + `}`}
	}
	for i, call := range t.calls {
		if i == 0 { // the thinking that opened the turn comes before its text
			blocks = append(thinkingIn(call.id), blocks...)
		} else {
			blocks = append(blocks, thinkingIn(call.id)...)
		}
		blocks = append(blocks, `{"type":"tool_use","id":`+quote(anthropicCallID(call.id))+
			`,"name":`+quote(call.name)+`,"input":`+string(call.arguments)+`}`)
	}
	if last := len(blocks) - 1; cache != "" && last >= 0 {
		blocks[last] = with(gjson.Parse(blocks[last]), "cache_control", string(cache))
	}
	return blocks
}

func anthropicBlock(p part) string {
	block := newObject(len(p.text) + len(p.data) + 128)
	if p.kind == "text" {
		block.set("type", `"text"`)
		block.set("text", string(p.text))
	} else {
		block.set("type", quote(strings.Replace(p.kind, "file", "document", 1)))
		if p.url != "" {
			block.set("source", `{"type":"url","url":`+quote(p.url)+`}`)
		} else {
			mediaType := strings.Replace(p.mediaType, "image/jpg", "image/jpeg", 1)
			block.set("source", `{"type":"base64","media_type":`+quote(mediaType)+`,"data":`+quote(p.data)+`}`)
		}
	}
	if p.cache != "" {
		block.set("cache_control", string(p.cache))
	}
	return view(block.bytes())
}

// thinkingIn recovers the thinking blocks that a call's id carries. The id
// comes from the caller, so nothing else in it is let through.
func thinkingIn(id string) (blocks []string) {
	state := callState(id, Anthropic)
	if !validObject(state) {
		return nil
	}
	for block := range elements(gjson.Get(state, "blocks")) {
		if isThinking(block) {
			blocks = append(blocks, block.Raw)
		}
	}
	return blocks
}

func isThinking(block gjson.Result) bool {
	kind := block.Get("type").Str
	return kind == "thinking" || kind == "redacted_thinking"
}

// anthropicCallID replaces an id that has characters Anthropic refuses.
func anthropicCallID(packed string) string {
	id := bareCallID(packed)
	if id == "" || strings.ContainsFunc(id, func(r rune) bool { return !isAlphanumeric(r) && r != '_' && r != '-' }) {
		return fmt.Sprintf("toolu_%x", xxhash.Sum64String(id))
	}
	return id
}
