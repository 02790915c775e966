package providers

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// conversation is an OpenAI chat request, taken apart for translation.
type conversation struct {
	turns      []turn
	tools      []tool
	choice     string // "", auto, none or required
	chosen     string // the tool that must be called
	oneCall    bool   // parallel_tool_calls is false
	maxTokens  int64
	stop       []string
	effort     string
	jsonOutput bool
	schema     raw
	options    []option // every other field that bears on the answer
}

type option struct {
	name  string
	value gjson.Result
}

type turn struct {
	role     string // system, user, assistant or tool
	parts    []part
	calls    []toolCall
	answerTo string // a tool turn's call id
	cache    raw    // cache_control on the message itself
}

// part is text, or media that is either inline or at a URL.
type part struct {
	kind                 string // text, image, audio or file
	text                 raw
	mediaType, data, url string
	cache                raw
}

type toolCall struct {
	id, name  string
	arguments raw // an object
}

type tool struct {
	name                           string
	description, parameters, cache raw
	strict                         bool
}

func parseConversation(request gjson.Result) (*conversation, *Failure) {
	c := new(conversation)
	for key, value := range request.All() {
		if value.Type == gjson.Null || isIncidental(key.Str) {
			continue
		}
		if f := c.field(key.Str, value); f != nil {
			return nil, f
		}
	}
	return c, nil
}

func (c *conversation) field(name string, value gjson.Result) *Failure {
	switch name {
	case "model", "stream", "weir":
	case "messages":
		for message := range elements(value) {
			t, f := parseTurn(message)
			if f != nil {
				f.Message = "message " + strconv.Itoa(len(c.turns)+1) + ": " + f.Message
				return f
			}
			c.turns = append(c.turns, t)
		}
	case "tools":
		return c.parseTools(value)
	case "tool_choice":
		c.choice = value.Str
		if value.Get("type").Str == "function" {
			c.choice, c.chosen = "required", value.Get("function.name").Str
		}
		if c.choice != "auto" && c.choice != "none" && c.choice != "required" {
			return failure(Unsupported, "this tool_choice cannot be translated; use auto, none, required or a named function")
		}
	case "parallel_tool_calls":
		c.oneCall = value.Type == gjson.False
	case "max_tokens":
		c.maxTokens = cmp.Or(c.maxTokens, value.Int())
	case "max_completion_tokens":
		c.maxTokens = value.Int()
	case "stop":
		for stop := range oneOrMany(value) {
			c.stop = append(c.stop, stop.String())
		}
	case "reasoning_effort":
		c.effort = value.Str
	case "response_format":
		kind := value.Get("type").Str
		c.jsonOutput, c.schema = kind != "text", rawOf(value.Get("json_schema.schema"))
		if kind != "text" && kind != "json_object" && (kind != "json_schema" || c.schema == "") {
			return failure(BadRequest, "response_format must be text, json_object, or json_schema with a schema")
		}
	default:
		c.options = append(c.options, option{name, value})
	}
	return nil
}

func (c *conversation) parseTools(tools gjson.Result) *Failure {
	if !tools.IsArray() {
		return failure(BadRequest, `"tools" must be an array`)
	}
	for t := range tools.Values() {
		fn := t.Get("function")
		if !fn.IsObject() {
			return failure(Unsupported, "a tool of type %.40q cannot be translated; use function tools", t.Get("type").Str)
		}
		c.tools = append(c.tools, tool{
			name:        fn.Get("name").Str,
			description: rawOf(fn.Get("description")),
			parameters:  rawOf(fn.Get("parameters")),
			cache:       cmp.Or(rawOf(t.Get("cache_control")), rawOf(fn.Get("cache_control"))),
			strict:      fn.Get("strict").Bool(),
		})
	}
	return nil
}

func parseTurn(message gjson.Result) (turn, *Failure) {
	var t turn
	var content, refusal gjson.Result
	for key, value := range message.All() {
		switch key.Str {
		case "role":
			t.role = value.Str
		case "content":
			content = value
		case "refusal":
			refusal = value
		case "tool_call_id":
			t.answerTo = value.Str
		case "cache_control":
			t.cache = rawOf(value)
		case "tool_calls":
			for call := range elements(value) {
				arguments := cmp.Or(strings.TrimSpace(call.Get("function.arguments").String()), "{}")
				if !validObject(arguments) {
					return t, failure(Unsupported, "a tool call's arguments are not a JSON object, so they cannot be translated; correct or remove the call")
				}
				name := call.Get("function.name").Str
				if name == "" || len(name) > maxName {
					return t, failure(BadRequest, "a tool call needs a function name of at most %d bytes", maxName)
				}
				t.calls = append(t.calls, toolCall{call.Get("id").Str, name, raw(arguments)})
			}
		case "function_call", "audio":
			if value.Type != gjson.Null {
				return t, failure(Unsupported, "%q cannot be translated; leave it out or use another model", key.Str)
			}
		}
	}
	switch {
	case isSystem(t.role):
		t.role = "system"
	case t.role == "user":
		content = signed(message)
	case t.role != "assistant" && t.role != "tool":
		return t, failure(Unsupported, "role %.40q cannot be translated; use system, developer, user, assistant or tool", t.role)
	}
	if content.Type == gjson.Null {
		content = refusal
	}
	for piece := range oneOrMany(content) {
		p, f := parsePart(piece)
		if f != nil {
			return t, f
		}
		if p.kind != "text" || p.text != `""` { // both providers refuse empty text
			t.parts = append(t.parts, p)
		}
	}
	return t, nil
}

func parsePart(piece gjson.Result) (part, *Failure) {
	if piece.Type == gjson.String {
		return part{kind: "text", text: raw(piece.Raw)}, nil
	}
	p := part{cache: rawOf(piece.Get("cache_control"))}
	switch kind := piece.Get("type").Str; kind {
	case "text", "refusal":
		text := piece.Get(kind)
		if text.Type != gjson.String {
			return p, failure(BadRequest, "a %s part needs %q to be a string", kind, kind)
		}
		p.kind, p.text = "text", raw(text.Raw)
	case "image_url":
		image := piece.Get("image_url")
		url := image.Str
		if image.IsObject() {
			url = image.Get("url").Str
		}
		p.kind = "image"
		if p.mediaType, p.data = splitDataURL(url); p.data == "" {
			p.url = url
		}
		if p.data == "" && (url == "" || strings.HasPrefix(url, "data:")) {
			return p, failure(BadRequest, "an image_url must be a link or a base64 data URL")
		}
	case "input_audio":
		p.kind, p.mediaType, p.data = "audio", "audio/"+piece.Get("input_audio.format").Str, piece.Get("input_audio.data").Str
	case "file":
		data := piece.Get("file.file_data").Str
		p.kind = "file"
		if p.mediaType, p.data = splitDataURL(data); p.data == "" {
			p.mediaType, p.data = "application/pdf", data
		}
	default:
		return p, failure(Unsupported, "content of type %.40q cannot be translated; use text, image_url, input_audio or file", kind)
	}
	return p, nil
}

// thinkingBudget is the number of tokens that stands for a reasoning effort on
// models that take only a number, and 0 for none.
func thinkingBudget(effort string) int64 {
	switch effort {
	case "none":
		return 0
	case "minimal", "low":
		return 1024
	case "medium":
		return 8192
	}
	return 24576
}

// signed is a message's content, led by its speaker's name for providers with
// no field for one.
func signed(message gjson.Result) gjson.Result {
	content, name := message.Get("content"), message.Get("name").Str
	switch {
	case name == "" || message.Get("role").Str != "user":
		return content
	case content.IsArray() && isFilled(content):
		return gjson.Parse(`[{"type":"text","text":` + quote(name+":") + `},` + content.Raw[1:])
	}
	return gjson.Parse(quote(name + ": " + content.Str))
}
