package run

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/requestfile"
	"github.com/weir/weir/jobs"
)

// A result's id is idPrefix, the origin, "_" and the line's key. The digit is the format's version.
const (
	idPrefix    = "weir1_"
	resultStart = `{"id":"` + idPrefix
)

// originOf names an input as seen from its output, so that the two can be moved together.
func originOf(input, output string) (string, error) {
	var err error
	for _, path := range []*string{&input, &output} {
		if *path, err = filepath.Abs(*path); err != nil {
			return "", err
		}
	}
	if relative, err := filepath.Rel(filepath.Dir(output), input); err == nil {
		input = relative
	}
	return keyOf("origin", []byte(filepath.ToSlash(input))).String()[:8], nil
}

// result is one line of the output.
type result struct {
	origin   string
	key      key
	customID string
	response string // JSON
	failure  *failure
	cost     float64
}

type failure struct {
	Code    jobs.Code `json:"code"`
	Message string    `json:"message"`
	Line    uint32    `json:"line,omitempty"`
}

// conclude records how a job ended.
func (r *result) conclude(job *jobs.Job) {
	r.response = requestfile.Response(job)
	switch e := job.Error; {
	case job.Status == jobs.Completed:
	case e == nil:
		r.failure = &failure{Code: jobs.Code(job.Status), Message: fmt.Sprintf("the job was %s on the server; send it again with --retry-failed", job.Status)}
	default:
		r.failure = &failure{Code: e.Code, Message: e.Message}
	}
}

func (r *result) outcome() outcome {
	if r.failure != nil {
		return failed
	}
	return succeeded
}

// place gives r the names that depend on where its line now stands, and reports whether any changed.
func (r *result) place(origin string, s slot) bool {
	changed := r.origin != origin
	r.origin = origin
	if !s.Named {
		id := requestfile.DefaultID(int(s.Number))
		changed, r.customID = changed || r.customID != id, id
	}
	if r.failure != nil {
		changed, r.failure.Line = changed || r.failure.Line != s.Number, s.Number
	}
	return changed
}

// encode gives the line, with its line end.
func (r *result) encode() []byte {
	b := make([]byte, 0, 192+len(r.customID)+len(r.response))
	b = fmt.Appendf(b, `%s%s_%s","custom_id":`, resultStart, r.origin, r.key)
	b = appendJSON(b, r.customID)
	b = append(b, `,"response":`...)
	if b = append(b, r.response...); r.response == "" {
		b = append(b, "null"...)
	}
	b = appendJSON(append(b, `,"error":`...), r.failure)
	if r.cost > 0 {
		b = strconv.AppendFloat(append(b, `,"cost_usd":`...), math.Round(r.cost*1e12)/1e12, 'f', -1, 64)
	}
	return append(b, "}\n"...)
}

func appendJSON[T string | *failure | *note](b []byte, v T) []byte {
	out := bytes.NewBuffer(b)
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic("run: a record that cannot be encoded: " + err.Error())
	}
	return out.Bytes()[:out.Len()-1]
}

// parseResult reads a line that encode wrote, and reports false for any other.
func parseResult(text []byte) (result, bool) {
	if !gjson.ValidBytes(text) {
		return result{}, false
	}
	return decodeResult(text)
}

// decodeResult is parseResult for text that is known to be JSON.
func decodeResult(text []byte) (r result, ok bool) {
	for name, value := range gjson.ParseBytes(text).All() {
		switch name.Str {
		case "id":
			id, ours := strings.CutPrefix(value.Str, idPrefix)
			origin, k, _ := strings.Cut(id, "_")
			r.origin, ok = origin, ours && r.key.UnmarshalText([]byte(k)) == nil
		case "custom_id":
			r.customID = value.Str
		case "response":
			if value.IsObject() {
				r.response = value.Raw
			}
		case "error":
			if json.Unmarshal([]byte(value.Raw), &r.failure) != nil {
				return r, false
			}
		case "cost_usd":
			r.cost = value.Num
		}
	}
	return r, ok && (r.response != "" || r.failure != nil)
}
