package providers

import (
	"cmp"
	"net/http"

	"github.com/tidwall/gjson"
)

// Problem is an error to show a caller.
type Problem struct {
	Status        int // decides the error's type
	Code, Message string
	Extra         []byte // a JSON object whose members join the error's, or nil
}

// ErrorBody renders p as the body of an HTTP error in e's dialect.
func (e Endpoint) ErrorBody(p Problem) []byte {
	body := newObject(len(p.Message) + 128)
	if e.anthropic() {
		body.set("type", `"error"`)
	}
	body.set("error", e.errorObject(p))
	return body.bytes()
}

// ErrorEvent renders p as the SSE event that makes e's SDKs raise an error in
// the middle of a stream.
func (e Endpoint) ErrorEvent(p Problem) []byte {
	switch {
	case e.anthropic():
		return appendEvent(nil, "error", view(e.ErrorBody(p)))
	case e == Responses:
		// The documented event is flat, but the SDKs raise only on "error".
		event := newObject(2*len(p.Message) + 256)
		event.set("type", `"error"`)
		event.set("code", quote(p.Code))
		event.set("message", quote(p.Message))
		event.set("param", "null")
		event.set("error", e.errorObject(p))
		return appendEvent(nil, "error", view(event.bytes()))
	}
	return appendEvent(nil, "", view(e.ErrorBody(p)))
}

func (e Endpoint) errorObject(p Problem) string {
	o := newObject(len(p.Message) + len(p.Extra) + 96)
	o.set("type", quote(e.errorType(p.Status)))
	o.set("code", quote(p.Code))
	o.set("message", quote(p.Message))
	if !e.anthropic() {
		o.set("param", "null")
	}
	for key, value := range gjson.ParseBytes(p.Extra).All() {
		o.keep(key, value)
	}
	return view(o.bytes())
}

const statusOverloaded = 529

func (e Endpoint) errorType(status int) string {
	openAI, anthropic := "invalid_request_error", ""
	switch {
	case status == http.StatusUnauthorized:
		openAI = "authentication_error"
	case status == http.StatusForbidden:
		openAI = "permission_error"
	case status == http.StatusTooManyRequests:
		openAI = "rate_limit_error"
	case status == http.StatusPaymentRequired:
		openAI, anthropic = "insufficient_quota", "billing_error"
	case status == http.StatusNotFound:
		anthropic = "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		anthropic = "request_too_large"
	case status == http.StatusServiceUnavailable || status == statusOverloaded:
		openAI, anthropic = "server_error", "overloaded_error"
	case status >= 500:
		openAI, anthropic = "server_error", "api_error"
	}
	if e.anthropic() {
		return cmp.Or(anthropic, openAI)
	}
	return openAI
}
