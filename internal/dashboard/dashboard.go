// Package dashboard serves the operator's web page. Its files hold no data and need no key: all that
// the page shows and does goes through the admin API, which is what guards it.
package dashboard

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
)

//go:embed static
var static embed.FS

// policy lets the page load and call only its own server. Under Trusted Types with no policy, the
// browser refuses every way of turning a string into markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Add serves the page at / and its files under /dashboard/.
func Add(mux *http.ServeMux) {
	files, _ := fs.Sub(static, "static") // it is embedded, so neither this nor reading it can fail
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case name == "index.html":
			mux.Handle("GET /{$}", file(files, name))
		case !entry.IsDir():
			mux.Handle("GET /dashboard/"+name, file(files, name))
		}
		return nil
	})
}

// file is checked by the browser at each load, so that an upgrade never leaves it with a mix of versions.
func file(files fs.FS, name string) http.HandlerFunc {
	data, _ := fs.ReadFile(files, name)
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(data))
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		if path.Ext(name) == ".js" {
			h.Set("Content-Type", "text/javascript; charset=utf-8") // a system's own table may name a type that browsers refuse for a module
		}
		h.Set("ETag", tag)
		h.Set("Cache-Control", "no-cache")
		h.Set("Content-Security-Policy", policy)
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, files, name)
	}
}
