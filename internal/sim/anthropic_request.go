package sim

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	messageFields = "model messages max_tokens system stream metadata stop_sequences temperature top_p top_k tools tool_choice " +
		"thinking output_config service_tier container cache_control inference_geo context_management mcp_servers speed diagnostics"
	// thoughtfulCall starts the id of a tool call that came with a thinking block.
	thoughtfulCall = "toolu_T"
	maxBreakpoints = 4
)

// messages is Anthropic's Messages API.
type messages struct {
	*exchange
	counting    bool // count_tokens, which needs no max_tokens
	generation  int  // of the model, such as 46 for Claude 4.6; zero when its name does not say
	budgeted    bool // thinking has a fixed budget
	breakpoints int

	blocks int    // opened so far in a stream
	open   string // the type of the open block
}

// claudeGeneration reads names such as claude-opus-4-6 and claude-sonnet-4-20250514.
func claudeGeneration(model string) int {
	var digits []int
	for piece := range strings.SplitSeq(strings.ReplaceAll(model, ".", "-"), "-") {
		if len(piece) == 1 && piece[0]-'0' < 10 {
			digits = append(digits, int(piece[0]-'0'))
		}
	}
	if !strings.HasPrefix(model, "claude") {
		return 0
	}
	digits = append(digits, 0, 0)
	return digits[0]*10 + digits[1]
}

func (e *messages) parse(r *http.Request, body gjson.Result) *refusal {
	f, version := body.Map(), r.Header.Get("Anthropic-Version")
	e.model = f["model"].Str
	e.generation = claudeGeneration(e.model)
	// The prompt is read in the order in which it is cached.
	no := cmp.Or(
		readCount(&e.maxTokens, "max_tokens", f["max_tokens"], math.MaxInt32), readFlag(&e.stream, "stream", f["stream"]),
		e.readThinking(f["thinking"]), e.readTools(f["tools"], f["tool_choice"]), e.readSystem(f["system"]), e.readTurns(f["messages"]),
		e.breakpoint(body), e.checkSampling(f, version))
	if stray, ok := strayField(body, messageFields); ok {
		return extraInput(stray)
	}
	switch {
	case !oneOf(version, "2023-06-01 2026-10-21"):
		return invalid("", "anthropic-version: header is required, as 2023-06-01 or 2026-10-21")
	case e.model == "":
		return invalid("", "model: Field required")
	case no != nil:
		return no
	case e.maxTokens == 0 && !e.counting:
		return invalid("", "max_tokens: Field required")
	}
	if stray, ok := strayField(f["metadata"], "user_id"); ok && f["metadata"].IsObject() {
		return extraInput("metadata." + stray)
	}
	if effort := f["output_config"].Get("effort"); given(effort) && !oneOf(effort.Str, "low medium high xhigh max") {
		return invalid("", "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
	}
	if format := f["output_config"].Get("format"); given(format) {
		if format.Get("type").Str != "json_schema" || !format.Get("schema").IsObject() {
			return invalid("", "output_config.format: type 'json_schema' and a schema are required")
		}
		e.wantJSON(format.Get("schema"))
	}
	return nil
}

func extraInput(field string) *refusal {
	return invalid("", "%s: Extra inputs are not permitted", field)
}

func (e *messages) checkSampling(f map[string]gjson.Result, version string) *refusal {
	for _, name := range []string{"temperature", "top_p", "top_k"} {
		if v := f[name]; given(v) && (version == "2026-10-21" || e.generation >= 47 && v.Num != 1) {
			return invalid("", "`%s` is not supported by this model and API version.", name)
		}
	}
	return cmp.Or(checkRange("temperature", f["temperature"], 0, 1), checkRange("top_p", f["top_p"], 0, 1))
}

func (e *messages) readThinking(thinking gjson.Result) *refusal {
	kind, budget := thinking.Get("type").Str, int(thinking.Get("budget_tokens").Int())
	e.budgeted, e.reasons = kind == "enabled", kind == "enabled" || kind == "adaptive"
	switch {
	case !given(thinking):
	case !e.reasons && !oneOf(kind, "disabled between_tools"),
		kind == "enabled" && e.generation >= 47,
		kind == "adaptive" && e.generation > 0 && e.generation <= 45:
		return invalid("", "thinking.type: %q is not supported for this model.", kind)
	case e.budgeted && budget < 1024:
		return invalid("", "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
	case e.budgeted && !e.counting && budget >= e.maxTokens:
		return invalid("", "`max_tokens` must be greater than `thinking.budget_tokens`.")
	}
	return nil
}

func (e *messages) readTools(tools, choice gjson.Result) *refusal {
	for i, t := range tools.Array() {
		name, schema := t.Get("name").Str, t.Get("input_schema")
		custom := cmp.Or(t.Get("type").Str, "custom") == "custom"
		if !validName(name, 128) || custom && schema.Get("type").Str != "object" {
			return invalid("", "tools.%d: a name that matches '^[a-zA-Z0-9_-]{1,128}$' and an input_schema of type 'object' are required", i)
		}
		e.addTool(name, schema, schema)
		e.addText(name+" "+t.Get("description").Str, false)
		if no := e.breakpoint(t); no != nil {
			return no
		}
	}
	kind := choice.Get("type").Str
	e.toolChoice = toolChoice{none: kind == "none", required: kind == "any" || kind == "tool", name: choice.Get("name").Str}
	switch {
	case given(choice) && !oneOf(kind, "auto none any tool"):
		return invalid("", "tool_choice: Input should be an object whose type is 'auto', 'none', 'any' or 'tool'")
	case e.toolChoice.required && (e.generation >= 55 && !strings.Contains(e.model, "haiku") || e.generation >= 51 && strings.Contains(e.model, "fable")):
		return invalid("", "tool_choice: type %q is not supported for this model.", kind)
	case e.toolChoice.required && e.budgeted:
		return invalid("", "Thinking may not be enabled when tool_choice forces tool use.")
	}
	return e.checkToolChoice()
}

// breakpoint makes the prompt so far cacheable if the block has a cache_control.
func (e *messages) breakpoint(block gjson.Result) *refusal {
	control := block.Get("cache_control")
	if !given(control) || len(e.parts) == 0 {
		return nil
	}
	ttl := cmp.Or(control.Get("ttl").Str, "5m")
	if control.Get("type").Str != "ephemeral" || !oneOf(ttl, "5m 1h") {
		return invalid("", "cache_control: type should be 'ephemeral', and ttl '5m' or '1h'")
	}
	if e.breakpoints++; e.breakpoints > maxBreakpoints {
		return invalid("", "A maximum of %d blocks with cache_control may be provided.", maxBreakpoints)
	}
	e.parts[len(e.parts)-1].cacheFor, _ = time.ParseDuration(ttl) // one of the two checked above
	return nil
}

func (e *messages) readSystem(system gjson.Result) *refusal {
	if !system.IsArray() {
		e.addText(system.Str, false)
		return nil
	}
	for _, block := range system.ForEach {
		if block.Get("type").Str != "text" {
			return invalid("", "system: Input should be a string or text blocks")
		}
		if no := e.readBlock(block, false); no != nil {
			return no
		}
	}
	return nil
}

func (e *messages) readTurns(turns gjson.Result) *refusal {
	if !turns.IsArray() || !turns.Get("0").Exists() {
		return invalid("", "messages: at least one message is required")
	}
	var (
		role       string
		forgot     bool // the latest assistant turn called a tool and lacks its thinking
		unanswered = map[string]bool{}
	)
	for _, m := range turns.ForEach {
		previous, content := role, m.Get("content")
		role = m.Get("role").Str
		if stray, ok := strayField(m, "role content"); ok {
			return extraInput("messages." + itoa(e.turns) + "." + stray)
		}
		switch {
		case !oneOf(role, "user assistant") && (role != "system" || e.turns == 0):
			return invalid("", "messages: Unexpected role %q. Use \"user\" or \"assistant\", and the top-level `system` parameter.", role)
		case content.Str == "" && (!content.IsArray() || !content.Get("0").Exists()):
			return invalid("", "messages.%d: all messages must have non-empty content", e.turns)
		case previous == "user" && role == "assistant" && len(unanswered) > 0:
			return unansweredCalls(unanswered)
		}
		e.addTurn()
		e.afterTool = false
		if content.Type == gjson.String {
			e.addText(content.Str, role == "user")
			content = gjson.Result{}
		}
		for _, block := range content.ForEach {
			kind := block.Get("type").Str
			switch id := block.Get("id").Str; kind {
			case "tool_use":
				if role != "assistant" || !validName(id, math.MaxInt) || !block.Get("input").IsObject() {
					return invalid("", "tool_use: needs an assistant turn, an id that matches '^[a-zA-Z0-9_-]+$' and an object as input")
				}
				unanswered[id] = true
				forgot = (e.budgeted || e.reasons && strings.HasPrefix(id, thoughtfulCall)) && !strings.HasSuffix(content.Get("0.type").Str, "thinking")
			case "tool_result":
				if id = block.Get("tool_use_id").Str; role != "user" || !unanswered[id] {
					return invalid("", "unexpected `tool_use_id` found in `tool_result` blocks: %s. Each must have a `tool_use` block in the previous message.", id)
				}
				delete(unanswered, id)
				e.afterTool = true
			default:
				if role == "user" && len(unanswered) > 0 {
					return unansweredCalls(unanswered)
				}
			}
			if no := e.readBlock(block, role == "user"); no != nil {
				return no
			}
		}
	}
	switch {
	case role == "assistant" && e.generation >= 46:
		return invalid("", "This model does not support assistant message prefill. The conversation must end with a user message.")
	case forgot && e.afterTool:
		return invalid("", "Expected `thinking` or `redacted_thinking`, but found `tool_use`. Send the turn's thinking blocks back unchanged.")
	}
	return unansweredCalls(unanswered)
}

func (e *messages) readBlock(block gjson.Result, fromUser bool) *refusal {
	switch kind := block.Get("type").Str; kind {
	case "text":
		text := block.Get("text").Str
		if text == "" {
			return invalid("", "messages: text content blocks must be non-empty")
		}
		e.addText(text, fromUser)
	case "image":
		source := block.Get("source").Map()
		inline := source["type"].Str == "base64" && oneOf(source["media_type"].Str, "image/jpeg image/png image/gif image/webp") && validBase64(source["data"].Str)
		if !inline && !strings.HasPrefix(source["url"].Str, "http") && source["file_id"].Str == "" {
			return invalid("", "image.source: expected a URL, or base64 data of type image/jpeg, image/png, image/gif or image/webp")
		}
		e.addOpaque(source["data"].Str+source["url"].Str, imageTokens)
	case "document":
		e.addOpaque(block.Get("source").Raw, imageTokens)
	case "thinking":
		thought := block.Get("thinking").Str
		if block.Get("signature").Str != sign(thought) {
			return invalid("", "Invalid `signature` in `thinking` block")
		}
		e.addText(thought, false)
	case "redacted_thinking":
	case "tool_use":
		e.addText(block.Get("name").Str+" "+block.Get("input").Raw, false)
	case "tool_result":
		for _, inner := range block.Get("content").Array() {
			if inner.Type == gjson.String {
				e.addText(inner.Str, false)
			} else if no := e.readBlock(inner, false); no != nil {
				return no
			}
		}
	default:
		return invalid("", "messages: Input tag '%s' found using 'type' does not match any of the expected tags", kind)
	}
	return e.breakpoint(block)
}
