package control_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

const (
	// asProgram makes the test binary the weir program.
	asProgram = "WEIR_TEST_AS_PROGRAM"

	adminKey = "operator"
	// twoTenants have their names as their keys.
	twoTenants = "admin_key: operator\ntenants: {a: {key: a}, b: {key: b}}\n"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Weir())
	}
	weirtest.Main(m)
}

func program(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = []string{asProgram + "=1", "WEIR_ADMIN_KEY=" + adminKey, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// weir runs a command that must exit with code, and gives all that it printed.
func weir(t *testing.T, code int, args ...string) string {
	t.Helper()
	cmd := program(t, args...)
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("weir %s exited with %d, not %d:\n%s", strings.Join(args, " "), got, code, out)
	}
	return string(out)
}

// upstream is a simulator that keeps the calls tagged "slow" until release.
type upstream struct {
	*sim.Server
	url     string
	holding atomic.Int64
	release func()
}

func newUpstream(t *testing.T) *upstream {
	released := make(chan struct{})
	u := &upstream{Server: sim.New(sim.Config{Record: 1000}), release: sync.OnceFunc(func() { close(released) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if _, _ = body.ReadFrom(r.Body); strings.Contains(body.String(), "[tag:slow]") {
			u.holding.Add(1)
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		r.Body = httptest.NewRequest(r.Method, "/", &body).Body
		u.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	u.url = server.URL + sim.OpenAI.BasePath()
	return u
}

// provider is the YAML for u under the name sim.
func (u *upstream) provider(keys string) string {
	return fmt.Sprintf("providers: {sim: {type: openai, base_url: %q, keys: [%s]}}\n", u.url, keys)
}

func (u *upstream) awaitSlow(t *testing.T) {
	t.Helper()
	weirtest.Eventually(t, "the slow call is running", func() bool { return u.holding.Load() > 0 })
}

func ask(model, tag string, fields ...string) string {
	return weirtest.Chat(model, "[tag:"+tag+"] Hello", append(fields, `"max_tokens":16`)...)
}

func call(c weirtest.Client, request string, headers ...string) weirtest.Response {
	return c.Do(http.MethodPost, "/v1/chat/completions", request, headers...)
}

// later makes a live call, and gives a way to wait for its answer.
func later(c weirtest.Client, request string) func() weirtest.Response {
	answer := make(chan weirtest.Response, 1)
	go func() { answer <- call(c, request) }()
	return func() weirtest.Response { return <-answer }
}

func operate(p *weirtest.Process, method, path, body string) weirtest.Response {
	return p.As(adminKey).Do(method, "/admin/v1"+path, body)
}

func awaitWaiting(t *testing.T, p *weirtest.Process, n int64) {
	t.Helper()
	weirtest.Eventually(t, "the work is queued", func() bool { return operate(p, http.MethodGet, "/status", "").Get("queue.waiting").Int() == n })
}

func expect(t *testing.T, r weirtest.Response, status int, parts ...string) weirtest.Response {
	t.Helper()
	if r.Status != status {
		t.Fatalf("got %d %s, want %d", r.Status, r.Body, status)
	}
	contains(t, r.Body, parts...)
	return r
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func completes(t *testing.T, c weirtest.Client, id, model string) {
	t.Helper()
	if job := c.Await(id); job.Status != jobs.Completed || job.ServedBy.Model != model {
		t.Fatalf("want an answer from %s, got %s", model, job.JSON())
	}
}
