package providers

import (
	"errors"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

func (a *attempt) checksOutput() bool { return a.target.CheckSchema && a.Needs.Has(Schema|JSONMode) }

// checkOutput holds the answer to the format that the request asked for.
func (a *attempt) checkOutput() *Failure {
	if !a.checksOutput() {
		return nil
	}
	schema := compileSchema(a.requestedSchema())
	for _, text := range a.Endpoint.finalTexts(gjson.Parse(view(a.result.Body))) {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return failure(InvalidOutput, "%s was asked for JSON and answered with something else", a.target.Upstream)
		}
		// The validator's own message quotes the output, which must stay out of logs.
		if schema.breaks(value) {
			return failure(InvalidOutput, "%s answered with JSON that breaks the requested schema", a.target.Upstream)
		}
	}
	return nil
}

func (a *attempt) requestedSchema() string {
	switch {
	case !a.Needs.Has(Schema):
		return `{"type":"object"}`
	case a.Endpoint == Responses:
		return a.request.Get("text.format.schema").Raw
	case a.Endpoint == Messages:
		return a.request.Get("output_config.format.schema").Raw
	}
	return a.request.Get("response_format.json_schema.schema").Raw
}

// maxReferences bounds the references followed for one answer. A few hundred
// bytes of schema can otherwise branch for years, and the validator cannot be cancelled.
const maxReferences = 50_000

// schemaCheck is a caller's schema. What cannot be checked passes: a schema
// that does not compile, refers to a file or a URL, or takes too long.
type schemaCheck struct {
	schema   *jsonschema.Schema
	followed int
}

func compileSchema(src string) *schemaCheck {
	const name, counter = "weir:///schema", "weir-reference"
	check := new(schemaCheck)
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(src))
	if err != nil {
		return check
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	// A format is the one hook that runs before a reference is followed.
	c.AssertFormat()
	c.RegisterFormat(&jsonschema.Format{Name: counter, Validate: func(any) error {
		if check.followed++; check.followed > maxReferences {
			return errors.ErrUnsupported
		}
		return nil
	}})
	markReferences(doc, counter)
	if c.AddResource(name, doc) == nil {
		check.schema, _ = c.Compile(name)
	}
	return check
}

func markReferences(doc any, format string) {
	switch node := doc.(type) {
	case []any:
		for _, child := range node {
			markReferences(child, format)
		}
	case map[string]any:
		delete(node, "$schema") // older drafts ignore whatever stands beside a reference
		for _, child := range node {
			markReferences(child, format)
		}
		for _, key := range []string{"$ref", "$dynamicRef", "$recursiveRef"} {
			if _, refers := node[key].(string); refers {
				node["format"] = format
			}
		}
	}
}

func (c *schemaCheck) breaks(value any) bool {
	return c.schema != nil && c.schema.Validate(value) != nil && c.followed <= maxReferences
}

// finalTexts are the outputs that a format applies to. A tool call or a
// refusal is not one.
func (e Endpoint) finalTexts(answer gjson.Result) (texts []string) {
	var parts gjson.Result
	switch e {
	case Chat:
		for choice := range elements(answer.Get("choices")) {
			m := choice.Get("message")
			if !isFilled(m.Get("tool_calls")) && m.Get("refusal").Str == "" && choice.Get("finish_reason").Str != "content_filter" {
				texts = append(texts, m.Get("content").Str)
			}
		}
		return texts
	case Messages:
		if stop := answer.Get("stop_reason").Str; stop == "tool_use" || stop == "refusal" || stop == "pause_turn" {
			return nil
		}
		parts = answer.Get(`content.#(type=="text")#.text`)
	case Responses:
		if answer.Get(`output.#(type=="function_call")`).Exists() {
			return nil
		}
		parts = answer.Get(`output.#(type=="message").content.#(type=="output_text")#.text`)
	}
	var text strings.Builder
	for part := range elements(parts) {
		text.WriteString(part.Str)
	}
	if text.Len() == 0 {
		return nil
	}
	return []string{text.String()}
}
