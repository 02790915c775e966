package providers

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// chatFold joins chat chunks into the answer that the same request would have
// had without a stream.
type chatFold struct {
	head    merged
	choices map[int64]*foldedChoice
}

type foldedChoice struct {
	message  merged
	logprobs merged
	calls    []*foldedCall
	byIndex  map[int64]*foldedCall
	finish   string
}

type foldedCall struct {
	id       string
	rest     merged // what a provider adds to a call, such as a signature
	function merged
}

func (f *chatFold) add(c gjson.Result) {
	for key, value := range c.All() {
		switch {
		case key.Str == "choices":
			for choice := range elements(value) {
				f.choice(choice.Get("index").Int()).add(choice)
			}
		case key.Str != "object" && key.Str != "obfuscation" && value.Raw != `""`:
			f.head.replace(key.Str, value)
		}
	}
}

func (f *chatFold) addUsage(t translator) {
	if c, ok := t.usage(); ok {
		f.add(gjson.Parse(view(marshal(c))))
	}
}

func (f *chatFold) choice(index int64) *foldedChoice {
	if f.choices == nil {
		f.choices = map[int64]*foldedChoice{}
	}
	if f.choices[index] == nil {
		f.choices[index] = &foldedChoice{byIndex: map[int64]*foldedCall{}}
	}
	return f.choices[index]
}

func (c *foldedChoice) add(choice gjson.Result) {
	c.finish = cmp.Or(choice.Get("finish_reason").Str, c.finish)
	c.logprobs.extendAll(choice.Get("logprobs"))
	for key, value := range choice.Get("delta").All() {
		switch {
		case key.Str == "tool_calls":
			for call := range elements(value) {
				c.addCall(call)
			}
		case key.Str != "role" && key.Str != "":
			c.message.extend(key.Str, value)
		}
	}
}

func (c *foldedChoice) addCall(piece gjson.Result) {
	index, id := piece.Get("index").Int(), piece.Get("id").Str
	call := c.byIndex[index]
	// Some servers number every call 0 and tell them apart by id.
	if call == nil || id != "" && call.id != "" && id != call.id {
		call = new(foldedCall)
		c.byIndex[index], c.calls = call, append(c.calls, call)
	}
	call.id = cmp.Or(call.id, id)
	for key, value := range piece.All() {
		switch key.Str {
		case "index", "id", "type":
		case "function":
			if name := value.Get("name"); name.Str != "" {
				call.function.replace("name", name)
			}
			call.function.extend("arguments", value.Get("arguments"))
		default:
			call.rest.extend(key.Str, value)
		}
	}
}

func (f *chatFold) answer() []byte {
	var choices []string
	for _, index := range slices.Sorted(maps.Keys(f.choices)) {
		c := f.choices[index]
		out := newObject(256)
		out.set("index", strconv.FormatInt(index, 10))
		out.set("message", c.wholeMessage())
		out.set("logprobs", cmp.Or(c.logprobs.json(), "null"))
		out.set("finish_reason", quote(c.finish))
		choices = append(choices, view(out.bytes()))
	}
	out := f.head.object()
	out.set("object", `"chat.completion"`)
	out.set("choices", array(choices))
	return out.bytes()
}

func (c *foldedChoice) wholeMessage() string {
	content := c.message.remove("content")
	if len(c.calls) > 0 && (content == "" || content == `""`) {
		content = "null"
	}
	out := c.message.object()
	out.set("role", `"assistant"`)
	out.set("content", cmp.Or(content, `""`))
	var calls []string
	for _, call := range c.calls {
		o := call.rest.object()
		o.set("id", quote(call.id))
		o.set("type", `"function"`)
		o.set("function", cmp.Or(call.function.json(), "{}"))
		calls = append(calls, view(o.bytes()))
	}
	if len(calls) > 0 {
		out.set("tool_calls", array(calls))
	}
	return view(out.bytes())
}

func (f *chatFold) complete() bool {
	for _, c := range f.choices {
		if c.finish == "" {
			return false
		}
	}
	return len(f.choices) > 0
}
