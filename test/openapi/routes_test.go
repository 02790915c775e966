package openapi_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weir/weir/internal/testenv/receivers"
)

// registered lists a mux's routes. A ServeMux has no method for that, and a list kept beside it could
// miss one, so this reads its index. If a Go release moves that, the test fails here.
func registered(mux *http.ServeMux) []string {
	index := reflect.ValueOf(mux).Elem().FieldByName("index")
	lists := []reflect.Value{index.FieldByName("multis")}
	for _, list := range index.FieldByName("segments").Seq2() {
		lists = append(lists, list)
	}
	routes := map[string]bool{}
	for _, list := range lists {
		for _, pattern := range list.Seq2() {
			routes[routeOf(pattern.Elem().FieldByName("str").String())] = true
		}
	}
	delete(routes, "/") // answers 404 and 405
	return slices.Collect(maps.Keys(routes))
}

// routeOf writes a mux's pattern as OpenAPI does. Each of the dashboard's files has its own pattern.
func routeOf(pattern string) string {
	if strings.HasPrefix(pattern, "GET /dashboard/") {
		return "GET /dashboard/{file}"
	}
	return strings.NewReplacer("...}", "}", "{$}", "").Replace(pattern)
}

func operations(doc *openapi3.T) map[string]*openapi3.Operation {
	all := map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+path] = operation
		}
	}
	return all
}

// differences names what only one side has.
func differences(inWeir, inFile []string) (found []string) {
	for _, name := range inWeir {
		if !slices.Contains(inFile, name) {
			found = append(found, "the file lacks "+name)
		}
	}
	for _, name := range inFile {
		if !slices.Contains(inWeir, name) {
			found = append(found, "Weir lacks "+name)
		}
	}
	slices.Sort(found)
	return found
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	p := serve(t, receivers.NewEndpoint(t, nil).URL)
	doc, mux := load(t), p.Handler().(*http.ServeMux)
	compare := func() []string { return differences(registered(mux), slices.Collect(maps.Keys(operations(doc)))) }
	if found := compare(); found != nil {
		t.Fatal(strings.Join(found, "\n"))
	}

	mux.Handle("PUT /v1/jobs/{id}", http.NotFoundHandler())
	doc.Paths.Value("/v1/usage").Delete = &openapi3.Operation{}
	if found, want := compare(), []string{"Weir lacks DELETE /v1/usage", "the file lacks PUT /v1/jobs/{id}"}; !slices.Equal(found, want) {
		t.Errorf("with a route added to each side, got %q, want %q", found, want)
	}
}

// Traffic cannot show a parameter that no test sends, so the handlers' source is searched for them.
func TestParametersAndHeaders(t *testing.T) {
	t.Parallel()
	doc, named := load(t), map[string]bool{}
	for _, operation := range operations(doc) {
		for _, p := range operation.Parameters {
			if p.Value.In == openapi3.ParameterInQuery || strings.HasPrefix(p.Value.Name, "Weir-") {
				named[p.Value.Name] = true
			}
		}
	}
	for name := range doc.Components.Headers {
		if strings.HasPrefix(name, "Weir-") {
			named[name] = true
		}
	}
	use := regexp.MustCompile(`(?:(?:query|values|Query\(\))\.(?:Get|Has)|\bread)\("(\w+)"|"(Weir-[\w-]+)"`)
	files, _ := filepath.Glob("../../internal/httpapi/*.go")
	var used []string
	for _, file := range append(files, "../../internal/pages/handler.go") {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range use.FindAllStringSubmatch(string(source), -1) {
			used = append(used, match[1]+match[2])
		}
	}
	for _, difference := range differences(used, slices.Collect(maps.Keys(named))) {
		t.Error(difference)
	}
}
