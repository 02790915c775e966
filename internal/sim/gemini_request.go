package sim

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	generateFields   = "contents systemInstruction tools toolConfig safetySettings generationConfig cachedContent model serviceTier store"
	generationFields = "stopSequences responseMimeType responseSchema responseJsonSchema responseModalities candidateCount maxOutputTokens " +
		"temperature topP topK seed presencePenalty frequencyPenalty responseLogprobs logprobs thinkingConfig mediaResolution speechConfig imageConfig"
	partFields = "text inlineData fileData functionCall functionResponse thought thoughtSignature videoMetadata mediaResolution"
	// openAPIFields is the subset of JSON Schema that `parameters` and `responseSchema` take.
	openAPIFields = "type format title description nullable enum maxItems minItems properties required minProperties maxProperties " +
		"minLength maxLength pattern example anyOf propertyOrdering default items minimum maximum"
	skipSignature   = "skip_thought_signature_validator"
	geminiImage     = 258 // tokens
	geminiMaxInputs = 100
)

// generation is Gemini's generateContent and streamGenerateContent.
type generation struct {
	*exchange
	sse          bool // otherwise a stream is a JSON array
	showThoughts bool
	chunks       int
	unknown      *refusal // the first field that the API does not have
}

// fields reads an object as Google's APIs do: in camel or snake case, with no unknown names.
func (e *generation) fields(object gjson.Result, known string) map[string]gjson.Result {
	all := map[string]gjson.Result{}
	for key, v := range object.ForEach {
		pieces := strings.Split(key.Str, "_")
		for i, p := range pieces[1:] {
			if p != "" {
				pieces[i+1] = strings.ToUpper(p[:1]) + p[1:]
			}
		}
		name := strings.Join(pieces, "")
		if all[name] = v; given(object) && !oneOf(name, known) && e.unknown == nil {
			e.unknown = invalid("", "Invalid JSON payload received. Unknown name %q: Cannot find field.", key.Str)
		}
	}
	return all
}

func (e *generation) parse(r *http.Request, body gjson.Result) *refusal {
	e.sse = r.URL.Query().Get("alt") == "sse"
	if e.stream && !e.sse {
		e.streamType = jsonType
	}
	f := e.fields(body, generateFields)
	for _, p := range e.fields(f["systemInstruction"], "role parts")["parts"].Array() {
		e.addText(p.Get("text").Str, false)
	}
	no := cmp.Or(e.readTools(f["tools"], f["toolConfig"]), e.readContents(f["contents"]), e.readConfig(f["generationConfig"]))
	return cmp.Or(e.unknown, no)
}

func (e *generation) readConfig(config gjson.Result) *refusal {
	f := e.fields(config, generationFields)
	thinking := e.fields(f["thinkingConfig"], "includeThoughts thinkingBudget thinkingLevel")
	e.showThoughts = thinking["includeThoughts"].Bool()
	e.reasons = e.showThoughts || thinking["thinkingBudget"].Num != 0 || given(thinking["thinkingLevel"])
	e.checkOpenAPI(f["responseSchema"])
	schema := cmp.Or(f["responseJsonSchema"].Raw, f["responseSchema"].Raw)
	switch {
	case given(thinking["thinkingBudget"]) && given(thinking["thinkingLevel"]):
		return invalid("", "You can only set only one of thinking budget and thinking level.")
	case f["stopSequences"].Get("#").Int() > 5:
		return invalid("", "The number of stop_sequences must not exceed 5.")
	case f["responseMimeType"].Str == jsonType:
		e.wantJSON(gjson.Parse(schema))
	case schema != "":
		return invalid("", "A response schema needs response_mime_type 'application/json'.")
	}
	return cmp.Or(
		readCount(&e.maxTokens, "maxOutputTokens", f["maxOutputTokens"], math.MaxInt32), readCount(&e.choices, "candidateCount", f["candidateCount"], 8),
		checkRange("temperature", f["temperature"], 0, 2), checkRange("topP", f["topP"], 0, 1))
}

func (e *generation) checkOpenAPI(schema gjson.Result) {
	if !given(schema) {
		return
	}
	f := e.fields(schema, openAPIFields)
	if f["type"].IsArray() {
		e.unknown = cmp.Or(e.unknown, invalid("", `Invalid JSON payload received. Unknown name "type": Proto field is not repeating, cannot start list.`))
	}
	e.checkOpenAPI(f["items"])
	for _, group := range []string{"properties", "anyOf"} {
		for _, inner := range f[group].ForEach {
			e.checkOpenAPI(inner)
		}
	}
}

func (e *generation) readTools(tools, config gjson.Result) *refusal {
	for _, t := range tools.Array() {
		for _, d := range e.fields(t, "functionDeclarations googleSearch codeExecution urlContext")["functionDeclarations"].Array() {
			f := e.fields(d, "name description parameters parametersJsonSchema response responseJsonSchema behavior")
			if f["name"].Str == "" || given(f["parameters"]) && given(f["parametersJsonSchema"]) {
				return invalid("", "A function declaration needs a name, and at most one of parameters and parameters_json_schema.")
			}
			e.checkOpenAPI(f["parameters"])
			e.addTool(f["name"].Str, gjson.Parse(cmp.Or(f["parametersJsonSchema"].Raw, f["parameters"].Raw)), d)
		}
	}
	f := e.fields(e.fields(config, "functionCallingConfig retrievalConfig")["functionCallingConfig"], "mode allowedFunctionNames")
	mode := strings.ToUpper(cmp.Or(f["mode"].Str, "AUTO"))
	e.toolChoice = toolChoice{none: mode == "NONE", required: mode == "ANY", name: f["allowedFunctionNames"].Get("0").Str}
	if !oneOf(mode, "AUTO NONE ANY VALIDATED") || e.toolChoice.name != "" && !oneOf(mode, "ANY VALIDATED") {
		return invalid("", "Invalid function_calling_config: the mode is AUTO, NONE, ANY or VALIDATED, and only the last two take allowed_function_names.")
	}
	return e.checkToolChoice()
}

func (e *generation) readContents(contents gjson.Result) *refusal {
	version, _ := strings.CutPrefix(e.model, "gemini-")
	modern := version != e.model && version != "" && version[0] >= '3' && version[0] <= '9'
	var (
		role     string
		awaited  int  // function calls in the previous turn
		unsigned bool // a call since the user last spoke lacks its signature
	)
	for _, content := range contents.Array() {
		f := e.fields(content, "role parts")
		if role = cmp.Or(f["role"].Str, "user"); !oneOf(role, "user model") {
			return invalid("", "Please use a valid role: user, model.")
		}
		parts := f["parts"].Array()
		if len(parts) == 0 {
			return invalid("", "contents.parts must not be empty.")
		}
		e.addTurn()
		calls, results := 0, 0
		for _, p := range parts {
			f := e.fields(p, partFields)
			if no := e.readPart(f, role == "user"); no != nil {
				return no
			}
			if given(f["functionResponse"]) {
				results++
			}
			if given(f["functionCall"]) {
				unsigned = unsigned || calls == 0 && f["thoughtSignature"].Str == ""
				calls++
			}
		}
		if results != awaited {
			return invalid("", "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.")
		}
		awaited, e.afterTool = calls, results > 0
		unsigned = unsigned && (role == "model" || e.afterTool)
	}
	switch {
	case e.turns == 0:
		return invalid("", "contents is not specified")
	case modern && role == "model":
		return invalid("", "Requests ending with a model turn are not supported.")
	case modern && unsigned:
		return invalid("", "Function call is missing a thought_signature in functionCall parts.")
	}
	return nil
}

func (e *generation) readPart(f map[string]gjson.Result, fromUser bool) *refusal {
	call, result := f["functionCall"], f["functionResponse"]
	switch {
	case given(call):
		name, args := call.Get("name").Str, call.Get("args")
		if name == "" || given(args) && !args.IsObject() {
			return invalid("", "function_call needs a name, and an object as args.")
		}
		if s := f["thoughtSignature"].Str; s != "" && s != sign(name) && s != skipSignature && s != base64.StdEncoding.EncodeToString([]byte(skipSignature)) {
			return invalid("", "Corrupted thought signature.")
		}
		e.addText(name+" "+args.Raw, false)
	case given(result):
		if result.Get("name").Str == "" || !result.Get("response").IsObject() {
			return invalid("", "function_response needs a name, and an object as response.")
		}
		e.addText(result.Get("response").Raw, false)
	case given(f["inlineData"]):
		blob := e.fields(f["inlineData"], "mimeType data")
		if blob["mimeType"].Str == "" || !validBase64(blob["data"].Str) {
			return invalid("", "inline_data needs a mime_type and base64 data.")
		}
		e.addOpaque(blob["data"].Str, geminiImage)
	case given(f["fileData"]):
		e.addOpaque(e.fields(f["fileData"], "mimeType fileUri")["fileUri"].Str, geminiImage)
	case f["text"].Type == gjson.String:
		e.addText(f["text"].Str, fromUser)
	default:
		return invalid("", "parts.data: required oneof field 'data' must have one initialized field")
	}
	return nil
}

// geminiEmbeddings is embedContent and batchEmbedContents.
type geminiEmbeddings struct {
	*exchange
	batch      bool
	dimensions []int
}

func (e *geminiEmbeddings) parse(_ *http.Request, body gjson.Result) *refusal {
	all := []gjson.Result{body}
	if e.batch {
		all = body.Get("requests").Array()
	}
	if len(all) == 0 || len(all) > geminiMaxInputs {
		return invalid("", "BatchEmbedContentsRequest.requests: from 1 to %d requests can be in one batch", geminiMaxInputs)
	}
	e.dimensions = make([]int, len(all))
	for i, r := range all {
		var text strings.Builder
		for _, p := range r.Get("content.parts").Array() {
			text.WriteString(p.Get("text").Str)
		}
		if text.Len() == 0 || e.batch && r.Get("model").Str != "models/"+e.model {
			return invalid("", "requests[%d] needs content, and the model as \"models/%s\".", i, e.model)
		}
		e.addEmbedded(text.String())
		if no := readCount(&e.dimensions[i], "outputDimensionality", r.Get("outputDimensionality"), maxDimensions); no != nil {
			return no
		}
	}
	return nil
}
