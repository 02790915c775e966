package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestFilesAreServedUnderThePolicyAndRevalidated(t *testing.T) {
	mux := http.NewServeMux()
	Add(mux)
	get := func(path, tag string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
		r.Header.Set("If-None-Match", tag)
		mux.ServeHTTP(w, r)
		return w
	}
	var other string
	for path, kind := range map[string]string{"/": "text/html", "/dashboard/main.js": "text/javascript", "/dashboard/css/theme.css": "text/css", "/dashboard/lib/uplot/LICENSE": "text/plain"} {
		w := get(path, other)
		csp := w.Header().Get("Content-Security-Policy")
		if w.Code != http.StatusOK || !strings.HasPrefix(w.Header().Get("Content-Type"), kind) || !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
			t.Errorf("%s: %d %v", path, w.Code, w.Header())
		}
		if other = w.Header().Get("ETag"); get(path, other).Code != http.StatusNotModified {
			t.Errorf("%s was sent again to a browser that has it", path)
		}
	}
	for _, path := range []string{"/v1", "/dashboard/", "/dashboard/css", "/dashboard/dashboard.go"} {
		if w := get(path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, w.Code)
		}
	}
}
