package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"github.com/tidwall/sjson"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
	"github.com/weir/weir/providers"
)

const (
	maxCustomIDBytes = 512
	foreverSeconds   = 10 * 365 * 24 * 3600 // the longest wait that a job may ask for
)

// line is one request of the input, ready to send.
type line struct {
	customID string // empty when the line names none
	job      []byte // a submission that lacks only its id
	shape    providers.Shape
	problem  *jobs.Error // why it cannot be sent; customID is then all that may be set
}

// parseLine reads a Batch line, a job or a bare request. A model that is not empty replaces the line's.
func parseLine(raw rawLine, model string) line {
	var l line
	if l.problem = checkText(raw); l.problem != nil {
		return l
	}
	var s jobs.Submission
	if s, l.problem = l.unwrap(pretty.Ugly(raw.text)); l.problem == nil {
		l.problem = l.prepare(s, model)
	}
	return l
}

func invalid(format string, args ...any) *jobs.Error {
	return jobs.Errorf(jobs.CodeInvalidRequest, format, args...)
}

func checkText(raw rawLine) *jobs.Error {
	switch text := raw.text; {
	case raw.cut:
		return jobs.TooLarge()
	case bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text):
		return invalid("the text is not UTF-8; save the file as UTF-8")
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) < 1e4 && gjson.ValidBytes(text):
		// gjson is quicker, but recurses without limit and does not say what is wrong.
	default:
		if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
			return invalid("not valid JSON (%v); write one whole JSON object a line", err)
		}
	}
	if raw.text[0] != '{' {
		return invalid("not a JSON object; write one request a line")
	}
	return nil
}

// unwrap finds the request and the id in a compact JSON object.
func (l *line) unwrap(text []byte) (s jobs.Submission, problem *jobs.Error) {
	var id, jobID, method, url, body gjson.Result
	var isJob bool
	for key, value := range gjson.ParseBytes(text).All() {
		switch key.Str {
		case "custom_id":
			id = value
		case "id":
			jobID = value
		case "method":
			method = value
		case "url":
			url = value
		case "body":
			body = value
		case "request":
			isJob = true
		}
	}
	if isJob && !id.Exists() {
		id = jobID
	}
	if problem := l.name(id); problem != nil {
		return s, problem
	}
	switch {
	case isJob:
		return jobs.ParseSubmission(without(without(text, "custom_id", id), "id", jobID))
	case !body.Exists() && !url.Exists() && !method.Exists():
		s.Request = without(text, "custom_id", id)
	case !body.IsObject():
		return s, invalid(`a Batch line needs "body": the JSON object to send to the model`)
	case method.Exists() && !strings.EqualFold(method.Str, "POST"):
		return s, invalid(`"method" must be "POST", not %.40s`, method.Raw)
	default:
		s.Request, s.Endpoint = []byte(body.Raw), url.String()
	}
	if s.Endpoint == "" {
		s.Endpoint = string(endpointOf(s.Request))
	}
	return s, nil
}

// name takes a number as its digits, since row numbers are common ids.
func (l *line) name(id gjson.Result) *jobs.Error {
	text := id.Str
	if id.Type == gjson.Number {
		text = id.Raw
	}
	if id.IsBool() || id.Type == gjson.JSON || len(text) > maxCustomIDBytes {
		return invalid("the id must be a string of at most %d bytes", maxCustomIDBytes)
	}
	l.customID = strings.Clone(text)
	return nil
}

func without(object []byte, key string, value gjson.Result) []byte {
	if value.Exists() {
		object, _ = sjson.DeleteBytes(object, key) // fails only on a malformed path
	}
	return object
}

// endpointOf tells by its fields where a request that names no endpoint goes.
func endpointOf(request []byte) providers.Endpoint {
	var hasInput, converses bool
	for key, value := range gjson.ParseBytes(request).All() {
		switch key.Str {
		case "messages":
			return providers.Chat
		case "input":
			hasInput = true
			converses = converses || value.Get("0").IsObject()
		case "instructions", "max_output_tokens", "tools", "reasoning", "text", "temperature", "stream", "previous_response_id":
			converses = true
		}
	}
	switch {
	case !hasInput:
		return providers.Chat
	case converses:
		return providers.Responses
	}
	return providers.Embeddings
}

// prepare checks s as the server will, and encodes it.
func (l *line) prepare(s jobs.Submission, model string) *jobs.Error {
	endpoint, err := providers.ParseEndpoint(s.Endpoint)
	if err != nil {
		return invalid("%v", err)
	}
	s.Endpoint, s.MaxWaitSeconds = string(endpoint), new(float64(foreverSeconds))
	s.Priority = cmp.Or(s.Priority, new(priority.Batch))
	if model != "" {
		if s.Request, err = sjson.SetBytes(s.Request, "model", model); err != nil {
			return invalid("%v", err)
		}
	} else if !gjson.GetBytes(s.Request, "model").Exists() {
		return invalid(`the request has no "model"; add one, or pass --model`)
	}
	if problem := s.Check(); problem != nil {
		return problem
	}
	if l.shape, err = providers.Inspect(endpoint, s.Request); err != nil {
		return invalid("%v", err)
	}
	// The encoder would scan the request once more, and rewrite its <, > and &.
	request := s.Request
	s.Request = nil
	envelope, err := json.Marshal(s)
	if err == nil {
		l.job, err = sjson.SetRawBytes(envelope, "request", request)
	}
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

// submission is the line's job under the given id.
func (l *line) submission(id string) []byte {
	return append(fmt.Appendf(make([]byte, 0, len(l.job)+len(id)+8), `{"id":%q,`, id), l.job[1:]...)
}

// defaultID is the custom_id of a line that names none.
func defaultID(number int) string { return fmt.Sprintf("line-%d", number) }
