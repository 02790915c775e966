package sim

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	sharedChatFields = "model messages stream max_tokens temperature top_p n stop tools tool_choice parallel_tool_calls " +
		"response_format presence_penalty frequency_penalty prediction metadata reasoning_effort prompt_cache_key"
	openAIChatFields = sharedChatFields + " max_completion_tokens stream_options seed user logit_bias logprobs top_logprobs store " +
		"service_tier modalities audio verbosity web_search_options safety_identifier prompt_cache_retention prompt_cache_options " +
		"moderation functions function_call"
	mistralChatFields = sharedChatFields + " random_seed safe_prompt prompt_mode guardrails"
)

// chat is OpenAI's chat completions, with each vendor's quirks.
type chat struct {
	*exchange
	includeUsage bool
	envelope     string // the fields that open every chunk
}

func (e *chat) parse(_ *http.Request, body gjson.Result) *refusal {
	var (
		no                                       *refusal
		messages, tools, choice, format, options gjson.Result
	)
	for key, v := range body.ForEach {
		name := key.Str
		no = cmp.Or(no, e.checkField(name))
		switch name {
		case "model":
			e.model = cmp.Or(e.model, v.Str)
		case "messages":
			messages = v
		case "stream":
			no = cmp.Or(no, readFlag(&e.stream, name, v))
		case "stream_options":
			options, e.includeUsage = v, v.Get("include_usage").Bool()
		case "max_tokens", "max_completion_tokens":
			no = cmp.Or(no, readCount(&e.maxTokens, name, v, math.MaxInt32))
		case "n":
			most := 128
			if e.cfg.Type == Groq || e.cfg.Type == DeepSeek {
				most = 1
			}
			no = cmp.Or(no, readCount(&e.choices, name, v, most))
		case "temperature":
			no = cmp.Or(no, checkRange(name, v, 0, 2))
		case "top_p":
			no = cmp.Or(no, checkRange(name, v, 0, 1))
		case "presence_penalty", "frequency_penalty":
			no = cmp.Or(no, checkRange(name, v, -2, 2))
		case "reasoning_effort":
			e.reasons = given(v) && v.Str != "none"
		case "tools":
			tools = v
		case "tool_choice":
			choice = v
		case "response_format":
			format = v
		}
	}
	// Messages are read even after a refusal, for their tag.
	no = cmp.Or(no, e.readTools(tools, choice), e.readMessages(messages))
	switch {
	case e.model == "":
		return invalid("model", "You must provide a model parameter.")
	case no != nil:
		return no
	case given(options) && !e.stream:
		return invalid("stream_options", "The 'stream_options' parameter is only allowed when 'stream' is enabled.")
	}
	return e.readFormat("response_format", format, format.Get("json_schema"))
}

func (e *chat) checkField(name string) *refusal {
	switch t := e.cfg.Type; {
	case t == Mistral && !oneOf(name, mistralChatFields):
		return mistralExtra(name)
	case (t == OpenAI || t == Azure) && !oneOf(name, openAIChatFields):
		return invalid(name, "Unrecognized request argument supplied: %s", name)
	}
	return nil
}

func mistralExtra(field string) *refusal {
	return &refusal{kind: BadRequest, status: http.StatusUnprocessableEntity, param: field, message: "Extra inputs are not permitted"}
}

func (e *chat) readTools(tools, choice gjson.Result) *refusal {
	for i, t := range tools.Array() {
		f := t.Get("function")
		if t.Get("type").Str != "function" || !validName(f.Get("name").Str, 64) {
			return invalid("tools", "Invalid 'tools[%d]': expected type 'function' and a function.name that matches '^[a-zA-Z0-9_-]{1,64}$'.", i)
		}
		e.addTool(f.Get("name").Str, f.Get("parameters"), f)
	}
	if !given(choice) {
		return nil
	}
	e.toolChoice = toolChoice{
		none: choice.Str == "none", required: choice.Str == "required" || choice.Str == "any" && e.cfg.Type == Mistral,
		name: choice.Get("function.name").Str,
	}
	if e.toolChoice == (toolChoice{}) && choice.Str != "auto" && choice.Get("type").Str != "allowed_tools" {
		return invalid("tool_choice", "Invalid value for 'tool_choice': expected 'none', 'auto', 'required' or a named function.")
	}
	if len(e.tools) == 0 && e.cfg.Type == OpenAI {
		return invalid("tool_choice", "Invalid value for 'tool_choice': it is only allowed when 'tools' are specified.")
	}
	return e.checkToolChoice()
}

func (e *chat) readMessages(messages gjson.Result) *refusal {
	if !messages.IsArray() {
		return invalid("messages", "Missing required parameter: 'messages' must be an array.")
	}
	roles := "user assistant system tool developer"
	if e.cfg.Type == Mistral || e.cfg.Type == DeepSeek || e.cfg.Type == Qwen {
		roles = "user assistant system tool"
	}
	unanswered := map[string]bool{}
	for _, m := range messages.ForEach {
		var role, answers string
		var content, calls gjson.Result
		for key, v := range m.ForEach {
			switch key.Str {
			case "role":
				role = v.Str
			case "content":
				content = v
			case "tool_calls":
				calls = v
			case "tool_call_id":
				answers = v.Str
			}
		}
		switch {
		case !oneOf(role, roles):
			return invalid("messages", "Invalid value for 'messages[%d].role': '%s'. Supported values are: %s.", e.turns, role, roles)
		case role == "tool" && !unanswered[answers]:
			return invalid("messages", "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.")
		case role != "tool" && len(unanswered) > 0:
			return unansweredCalls(unanswered)
		case !given(content) && !calls.IsArray():
			return invalid("messages", "Invalid value for 'messages[%d].content': expected a string, got null.", e.turns)
		}
		delete(unanswered, answers)
		e.afterTool = role == "tool"
		e.addTurn()
		if no := e.readContent(content, role == "user"); no != nil {
			return no
		}
		for _, call := range calls.Array() {
			id, args := call.Get("id").Str, call.Get("function.arguments")
			if id == "" || args.Type != gjson.String {
				return invalid("messages", "Invalid 'tool_calls': each needs an id, and function.arguments as a string.")
			}
			unanswered[id] = true
			e.addText(call.Get("function.name").Str+" "+args.Str, false)
		}
	}
	if e.turns == 0 {
		return invalid("messages", "Invalid 'messages': empty array. Expected at least one message.")
	}
	return unansweredCalls(unanswered)
}

func unansweredCalls(ids map[string]bool) *refusal {
	if len(ids) == 0 {
		return nil
	}
	return invalid("messages", "Each tool call must be followed by its result. These have none: %s", strings.Join(slices.Sorted(maps.Keys(ids)), ", "))
}

func (e *chat) readContent(content gjson.Result, fromUser bool) *refusal {
	if content.Type == gjson.String || !given(content) {
		e.addText(content.Str, fromUser)
		return nil
	}
	if !content.IsArray() {
		return invalid("messages", "Invalid type for 'content': expected a string or an array of parts.")
	}
	for _, p := range content.ForEach {
		switch kind := p.Get("type").Str; {
		case kind == "text" || kind == "refusal":
			e.addText(p.Get(kind).Str, fromUser)
		case kind == "thinking" && e.cfg.Type == Mistral:
			e.addText(p.Get("thinking.0.text").Str, false)
		case kind == "image_url" && fromUser && e.cfg.Type != DeepSeek:
			image := p.Get(kind)
			if no := e.addImageURL(cmp.Or(image.Get("url").Str, image.Str), image.Get("detail").Str); no != nil {
				return no
			}
		case kind == "input_audio" || kind == "file":
			e.addOpaque(p.Raw, imageTokens)
		default:
			return invalid("messages", "Invalid value for a content part's type: '%s' is not supported in this message.", kind)
		}
	}
	return nil
}

// readFormat reads an OpenAI output format; spec is the object that holds its name and schema.
func (x *exchange) readFormat(param string, format, spec gjson.Result) *refusal {
	switch kind := format.Get("type").Str; {
	case !given(format) || kind == "text":
	case kind == "json_object":
		mentioned := slices.ContainsFunc(x.parts, func(p part) bool { return strings.Contains(strings.ToLower(p.text), "json") })
		if !mentioned && (x.cfg.Type == OpenAI || x.cfg.Type == Azure) {
			return invalid(param, "'messages' must contain the word 'json' in some form, to use '%s' of type 'json_object'.", param)
		}
		x.wantJSON(gjson.Result{})
	case kind != "json_schema" || x.cfg.Type == DeepSeek:
		return invalid(param, "This %s type is unavailable: '%s'.", param, kind)
	case !validName(spec.Get("name").Str, 64):
		return invalid(param, "Missing required parameter: the JSON schema in '%s' needs a name.", param)
	default:
		x.wantJSON(spec.Get("schema"))
	}
	return nil
}
