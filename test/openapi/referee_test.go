package openapi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/weir/weir/internal/testenv/weirtest"
)

// referee calls a Weir, and holds each request and its answer to the file.
type referee struct {
	t    *testing.T
	doc  *openapi3.T
	weir *weirtest.Process
	key  string
	// seen has each "route status" and each response header that has been met.
	seen map[string]bool
}

func (r referee) as(key string) referee {
	r.key = key
	return r
}

// do sends a request such as "GET /v1/jobs", whose answer must have status. What Weir accepts, the file must too.
func (r referee) do(status int, request, body string, headers ...string) weirtest.Response {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	if body != "" {
		headers = append([]string{"Content-Type", "application/json"}, headers...)
	}
	answer, in := r.weir.As(r.key).Do(method, path, body, headers...), r.input(request, body, headers...)
	if answer.Status != status {
		r.t.Errorf("%s: got %d %.500s, want %d", request, answer.Status, answer.Body, status)
	}
	if answer.Status < 400 {
		if err := r.checkRequest(in); err != nil {
			r.t.Errorf("%s: Weir took a request that the file does not allow: %v", request, err)
		}
	}
	if err := r.checkAnswer(in, answer); err != nil {
		r.t.Errorf("%s: %.1500v\n%d %.500s", request, err, answer.Status, answer.Body)
	}
	r.seen[fmt.Sprint(in.Route.Path, " ", answer.Status)] = true
	return answer
}

// malformed sends a request that both Weir and the file must refuse.
func (r referee) malformed(request, body string, headers ...string) {
	r.t.Helper()
	r.do(http.StatusBadRequest, request, body, headers...)
	if r.checkRequest(r.input(request, body, append(headers, "Content-Type", "application/json")...)) == nil {
		r.t.Errorf("%s %s: the file allows what Weir refuses", request, body)
	}
}

// await reads until the JSON at path is want.
func (r referee) await(request, path, want string) (answer weirtest.Response) {
	r.t.Helper()
	weirtest.Eventually(r.t, request+" has "+path+" "+want, func() bool {
		if answer = r.do(http.StatusOK, request, ""); answer.Status != http.StatusOK {
			r.t.FailNow()
		}
		return answer.Get(path).String() == want
	})
	return answer
}

// input finds a request's operation as Weir's own mux finds its handler. Its Route.Path has the method too.
func (r referee) input(request, body string, headers ...string) *openapi3filter.RequestValidationInput {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	sent := httptest.NewRequestWithContext(r.t.Context(), method, path, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		sent.Header.Set(pair[0], pair[1])
	}
	_, pattern := r.weir.Handler().(*http.ServeMux).Handler(sent)
	route := routeOf(pattern)
	operation := operations(r.doc)[route]
	if operation == nil {
		r.t.Fatalf("the file has no operation for %s", request)
	}
	names, values := strings.Split(route, "/"), map[string]string{}
	for i, value := range strings.SplitN(sent.URL.Path, "/", len(names)) {
		if name, ok := strings.CutPrefix(names[i], "{"); ok {
			values[strings.TrimSuffix(name, "}")] = value
		}
	}
	return r.inputFor(sent, route, operation, values)
}

func (r referee) inputFor(sent *http.Request, route string, operation *openapi3.Operation, path map[string]string) *openapi3filter.RequestValidationInput {
	return &openapi3filter.RequestValidationInput{
		Request: sent, PathParams: path,
		Route: &routers.Route{Spec: r.doc, Path: route, PathItem: &openapi3.PathItem{}, Method: sent.Method, Operation: operation},
		Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, RejectWhenRequestBodyNotSpecified: true,
		},
	}
}

func (r referee) checkRequest(in *openapi3filter.RequestValidationInput) error {
	errs := []error{openapi3filter.ValidateRequest(r.t.Context(), in)}
	need := func(place, name string) {
		if !slices.ContainsFunc(in.Route.Operation.Parameters, func(p *openapi3.ParameterRef) bool {
			return p.Value.In == place && strings.EqualFold(p.Value.Name, name)
		}) {
			errs = append(errs, fmt.Errorf("the file lacks the %s parameter %s", place, name))
		}
	}
	for name := range in.Request.URL.Query() {
		need(openapi3.ParameterInQuery, name)
	}
	for name := range in.Request.Header {
		if isOfTheAPI(name) {
			need(openapi3.ParameterInHeader, name)
		}
	}
	return errors.Join(errs...)
}

// isOfTheAPI is false for the headers of HTTP itself, and those for browsers and proxies.
func isOfTheAPI(header string) bool {
	return !strings.HasPrefix(header, "Content-") && !strings.HasPrefix(header, "Accept-") && !slices.Contains([]string{
		"Date", "Connection", "User-Agent", "Cache-Control", "Etag", "Vary", "Referrer-Policy", "X-Content-Type-Options", "X-Robots-Tag", "X-Accel-Buffering",
	}, header)
}

func (r referee) checkAnswer(in *openapi3filter.RequestValidationInput, answer weirtest.Response) error {
	isJSON := answer.Header.Get("Content-Type") == "application/json"
	err := openapi3filter.ValidateResponse(r.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: in, Status: answer.Status, Header: answer.Header, Body: io.NopCloser(strings.NewReader(answer.Body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: !isJSON},
	})
	if err != nil {
		return err
	}
	described := in.Route.Operation.Responses.Status(answer.Status)
	if described == nil {
		described = in.Route.Operation.Responses.Default()
	}
	for name := range answer.Header {
		// Any POST of a tenant may happen to meet a fresh reading of its quotas.
		if r.seen[name] = true; isOfTheAPI(name) && described.Value.Headers[name] == nil && !strings.HasPrefix(name, "X-Ratelimit-") {
			return fmt.Errorf("the file lacks the response header %s", name)
		}
	}
	content := described.Value.Content.Get(answer.Header.Get("Content-Type"))
	if content == nil {
		return fmt.Errorf("the file lacks the content type %s", answer.Header.Get("Content-Type"))
	}
	// A live call's error may be anything that a provider sends. Where none was called, it must be Weir's own.
	if isJSON && len(content.Schema.Value.AnyOf) > 0 && answer.Header.Get("Weir-Model") == "" {
		return fits(content.Schema.Value.AnyOf[0], answer.Body)
	}
	return nil
}

func fits(schema *openapi3.SchemaRef, text string) error {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return schema.Value.VisitJSON(value, openapi3.EnableJSONSchema2020())
}
