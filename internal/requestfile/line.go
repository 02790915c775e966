package requestfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"github.com/tidwall/sjson"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/providers"
)

const maxCustomIDBytes = 512

// Line is one request of a file.
type Line struct {
	CustomID string          // empty when the line names none
	Job      jobs.Submission // with no id and no limit on its wait
	Shape    providers.Shape
	Problem  *jobs.Error // why it cannot be sent; CustomID is then all that may be set
}

// Options are what is known of all a file's lines.
type Options struct {
	Model     string             // if set, replaces each line's
	ModelHint string             // ends the message for a line with no model
	Endpoint  providers.Endpoint // for lines that name none; by default, a request's fields tell
}

// Parse reads a Batch line, a job or a bare request. The Line shares no memory with raw.
func Parse(raw Raw, o Options) Line {
	var l Line
	if l.Problem = checkText(raw); l.Problem != nil {
		return l
	}
	var s jobs.Submission
	if s, l.Problem = l.unwrap(pretty.Ugly(raw.Text), o); l.Problem == nil {
		l.Problem = l.prepare(s, o)
	}
	return l
}

func invalid(format string, args ...any) *jobs.Error {
	return jobs.Errorf(jobs.CodeInvalidRequest, format, args...)
}

func checkText(raw Raw) *jobs.Error {
	switch text := raw.Text; {
	case bytes.Contains(text, []byte("\r{")) && (raw.Cut || !json.Valid(text)):
		return invalid("the lines end in a carriage return alone; save the file with LF or CRLF line ends")
	case raw.Cut:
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
	if raw.Text[0] != '{' {
		return invalid("not a JSON object; write one request a line")
	}
	return nil
}

// unwrap finds the request and the id in a compact JSON object.
func (l *Line) unwrap(text []byte, o Options) (s jobs.Submission, problem *jobs.Error) {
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
		s, problem = jobs.ParseSubmission(without(without(text, "custom_id", id), "id", jobID))
		s.Endpoint = cmp.Or(s.Endpoint, string(o.Endpoint))
		return s, problem
	case !body.Exists() && !url.Exists() && !method.Exists():
		s.Request = without(text, "custom_id", id)
	case !body.IsObject():
		return s, invalid(`a Batch line needs "body": the JSON object to send to the model`)
	case method.Exists() && !strings.EqualFold(method.Str, "POST"):
		return s, invalid(`"method" must be "POST", not %.40s`, method.Raw)
	default:
		s.Request, s.Endpoint = []byte(body.Raw), url.String()
	}
	if s.Endpoint = cmp.Or(s.Endpoint, string(o.Endpoint)); s.Endpoint == "" {
		s.Endpoint = string(endpointOf(s.Request))
	}
	return s, nil
}

// name takes a number as its digits, since row numbers are common ids.
func (l *Line) name(id gjson.Result) *jobs.Error {
	text := id.Str
	if id.Type == gjson.Number {
		text = id.Raw
	}
	if id.IsBool() || id.Type == gjson.JSON || len(text) > maxCustomIDBytes {
		return invalid("the id must be a string of at most %d bytes", maxCustomIDBytes)
	}
	l.CustomID = strings.Clone(text)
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

// prepare checks s as the server will.
func (l *Line) prepare(s jobs.Submission, o Options) *jobs.Error {
	endpoint, err := providers.ParseEndpoint(s.Endpoint)
	if err != nil {
		return invalid("%v", err)
	}
	s.Endpoint, s.MaxWaitSeconds = string(endpoint), nil
	if o.Model != "" {
		if s.Request, err = sjson.SetBytes(s.Request, "model", o.Model); err != nil {
			return invalid("%v", err)
		}
	} else if !gjson.GetBytes(s.Request, "model").Exists() {
		return invalid(`the request has no "model"; add one%s`, o.ModelHint)
	}
	if problem := s.Check(); problem != nil {
		return problem
	}
	if l.Shape, err = providers.Inspect(endpoint, s.Request); err != nil {
		return invalid("%v", err)
	}
	l.Job = s
	return nil
}

// DefaultID is the custom_id of a line that names none.
func DefaultID(number int) string { return fmt.Sprintf("line-%d", number) }

// Duplicate is the problem of a line whose id an earlier one has.
func Duplicate(id string, earlier int) *jobs.Error {
	return jobs.Errorf("duplicate_custom_id", "line %d already has the id %.80q; give each line its own", earlier, id)
}

// Response is the "response" of an ended job's output line, as JSON. It is empty if no provider answered.
func Response(job *jobs.Job) string {
	status, body := http.StatusOK, []byte(job.Response)
	if job.Status != jobs.Completed {
		if job.Error == nil || len(job.Error.Upstream) == 0 {
			return ""
		}
		status, body = job.Error.Status, job.Error.Upstream
	}
	if bytes.IndexByte(body, '\n') >= 0 {
		body = pretty.Ugly(body)
	}
	return fmt.Sprintf(`{"status_code":%d,"request_id":%q,"body":%s}`, status, job.ID, body)
}
