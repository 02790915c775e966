package providers

import (
	"cmp"
	"fmt"
	"mime"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// foreignSignature is what Gemini takes in place of a thought signature on a
// call that another model made.
const foreignSignature = "skip_thought_signature_validator"

type geminiContent struct {
	Role  string       `json:"role,omitempty"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text      raw             `json:"text,omitempty"`
	Inline    *geminiMedia    `json:"inlineData,omitempty"`
	File      *geminiMedia    `json:"fileData,omitempty"`
	Call      *geminiFunction `json:"functionCall,omitempty"`
	Response  *geminiFunction `json:"functionResponse,omitempty"`
	Signature string          `json:"thoughtSignature,omitempty"`
}

type geminiMedia struct {
	MediaType string `json:"mimeType"`
	Data      string `json:"data,omitempty"`
	URI       string `json:"fileUri,omitempty"`
}

// geminiFunction is a tool's declaration, a call of it or its result.
type geminiFunction struct {
	ID          string `json:"id,omitempty"`
	Name        string `json:"name"`
	Description raw    `json:"description,omitempty"`
	Parameters  raw    `json:"parametersJsonSchema,omitempty"`
	Args        raw    `json:"args,omitempty"`
	Response    raw    `json:"response,omitempty"`
}

// geminiRequest translates a chat request into a generateContent request.
func (a *attempt) geminiRequest(c *conversation) ([]byte, *Failure) {
	system, contents, f := a.geminiTurns(c.turns)
	if f != nil {
		return nil, f
	}
	if len(contents) == 0 {
		return nil, a.untranslatable("a request with no user message")
	}
	out := newObject(len(a.request.Raw) + 256)
	out.set("contents", view(marshal(contents)))
	if len(system) > 0 {
		out.set("systemInstruction", view(marshal(geminiContent{Parts: system})))
	}
	geminiTools(&out, c)

	config := a.geminiConfig(c)
	for _, o := range c.options {
		switch name := geminiSetting(o.name); {
		case strings.HasSuffix(name, "Penalty") && o.value.Num == 0: // some models refuse even a zero
		case name != "":
			config.set(name, o.value.Raw)
		case o.name == "safety_settings":
			out.set("safetySettings", o.value.Raw)
		case o.name != "cache_control": // Gemini caches unasked
			return nil, a.untranslatable(fmt.Sprintf("the field %.40q", o.name))
		}
	}
	out.set("generationConfig", view(config.bytes()))
	return out.bytes(), nil
}

// geminiSetting is Gemini's name for a field that needs no other change.
func geminiSetting(field string) string {
	switch field {
	case "temperature", "seed":
		return field
	case "top_p":
		return "topP"
	case "top_k":
		return "topK"
	case "n":
		return "candidateCount"
	case "frequency_penalty":
		return "frequencyPenalty"
	case "presence_penalty":
		return "presencePenalty"
	}
	return ""
}

func (a *attempt) geminiConfig(c *conversation) object {
	config := newObject(len(c.schema) + 128)
	if c.maxTokens > 0 {
		config.set("maxOutputTokens", strconv.FormatInt(c.maxTokens, 10))
	}
	if len(c.stop) > 0 {
		config.set("stopSequences", view(marshal(c.stop)))
	}
	if c.jsonOutput {
		config.set("responseMimeType", `"application/json"`)
	}
	if c.schema != "" {
		config.set("responseJsonSchema", string(c.schema))
	}
	if c.effort != "" {
		config.set("thinkingConfig", geminiThinking(a.target.Upstream, c.effort))
	}
	return config
}

func takesThinkingLevel(upstream string) bool {
	return generation(upstream) == 0 || generation(upstream) >= 30
}

// geminiThinking asks for the nearest effort that the model has. Pro models
// always think a little.
func geminiThinking(upstream, effort string) string {
	shown := effort != "none"
	pro := strings.Contains(upstream, "-pro")
	if !takesThinkingLevel(upstream) {
		budget := thinkingBudget(effort)
		if pro {
			budget = max(budget, 128)
		}
		return fmt.Sprintf(`{"thinkingBudget":%d,"includeThoughts":%t}`, budget, shown)
	}
	level := "HIGH"
	switch least := effort == "none" || effort == "minimal"; {
	case least && !pro:
		level = "MINIMAL"
	case least || effort == "low":
		level = "LOW"
	case effort == "medium":
		level = "MEDIUM"
	}
	return fmt.Sprintf(`{"thinkingLevel":%q,"includeThoughts":%t}`, level, shown)
}

func geminiTools(out *object, c *conversation) {
	if len(c.tools) == 0 {
		return
	}
	declarations := make([]geminiFunction, len(c.tools))
	mode := strings.ToUpper(strings.Replace(c.choice, "required", "any", 1))
	for i, t := range c.tools {
		declarations[i] = geminiFunction{Name: t.name, Description: t.description, Parameters: t.parameters}
		if t.strict && (mode == "" || mode == "AUTO") {
			mode = "VALIDATED"
		}
	}
	out.set("tools", `[{"functionDeclarations":`+view(marshal(declarations))+`}]`)
	if mode == "" {
		return
	}
	only := ""
	if c.chosen != "" {
		only = `,"allowedFunctionNames":[` + quote(c.chosen) + `]`
	}
	out.set("toolConfig", `{"functionCallingConfig":{"mode":"`+mode+`"`+only+`}}`)
}

func (a *attempt) geminiTurns(turns []turn) (system []geminiPart, contents []geminiContent, _ *Failure) {
	calls := map[string]toolCall{}
	previous := ""
	for _, t := range turns {
		parts, role := geminiParts(t.parts), "user"
		switch t.role {
		case "system":
			system = append(system, parts...)
			continue
		case "assistant":
			role = "model"
			for i, call := range t.calls {
				calls[bareCallID(call.id)] = call
				parts = append(parts, a.geminiCall(call, i == 0))
			}
		case "tool":
			call, open := calls[bareCallID(t.answerTo)]
			delete(calls, bareCallID(t.answerTo))
			if !open {
				return nil, nil, failure(BadRequest, "a tool message answers call %.60q, which was never made or is already answered", bareCallID(t.answerTo))
			}
			parts = geminiResult(call, t.parts)
		}
		switch {
		case len(parts) == 0:
			continue
		case t.role == previous: // all the results of one turn's calls go together
			last := &contents[len(contents)-1]
			last.Parts = append(last.Parts, parts...)
		default:
			contents = append(contents, geminiContent{role, parts})
		}
		previous = t.role
	}
	return system, contents, nil
}

func geminiParts(parts []part) (out []geminiPart) {
	for _, p := range parts {
		switch {
		case p.kind == "text":
			out = append(out, geminiPart{Text: p.text})
		case p.url != "":
			out = append(out, geminiPart{File: &geminiMedia{MediaType: imageType(p.url), URI: p.url}})
		default:
			out = append(out, geminiPart{Inline: &geminiMedia{MediaType: p.mediaType, Data: p.data}})
		}
	}
	return out
}

// imageType guesses from a link the media type that Gemini wants with it.
func imageType(link string) string {
	if u, err := url.Parse(link); err == nil {
		if t := mime.TypeByExtension(path.Ext(u.Path)); strings.HasPrefix(t, "image/") {
			return t
		}
	}
	return "image/jpeg"
}

// geminiCall restores a call. Only the first of a turn has to be signed.
func (a *attempt) geminiCall(call toolCall, first bool) geminiPart {
	id, signature := geminiState(call.id)
	if first && takesThinkingLevel(a.target.Upstream) {
		signature = cmp.Or(signature, foreignSignature)
	}
	return geminiPart{Call: &geminiFunction{ID: id, Name: call.name, Args: call.arguments}, Signature: signature}
}

// geminiState is the id and signature that Gemini gave a call, either of which may be "".
func geminiState(packed string) (id, signature string) {
	signature, id, _ = strings.Cut(callState(packed, Gemini), " ")
	return id, signature
}

// geminiResult wraps a tool's text in the object that Gemini requires; its media follow.
func geminiResult(call toolCall, parts []part) []geminiPart {
	var text strings.Builder
	var media []part
	for _, p := range parts {
		if p.kind == "text" {
			text.WriteString(gjson.Parse(string(p.text)).Str)
		} else {
			media = append(media, p)
		}
	}
	response := text.String()
	if !validObject(response) {
		response = `{"output":` + quote(response) + `}`
	}
	id, _ := geminiState(call.id)
	return append([]geminiPart{{Response: &geminiFunction{ID: id, Name: call.name, Response: raw(response)}}}, geminiParts(media)...)
}
