// Package telemetry_test reads what Weir says of itself, as a collector, Prometheus and an operator would.
package telemetry_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// programVariable makes this binary one of Weir's programs, which spares the tests building them.
const programVariable = "WEIR_TEST_PROGRAM"

func TestMain(m *testing.M) {
	switch os.Getenv(programVariable) {
	case "dispatcher":
		os.Exit(cli.Dispatcher())
	case "worker":
		os.Exit(cli.Worker())
	}
	weirtest.Main(m)
}

const chatPath = "/v1/chat/completions"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// process is a program that runs until the test ends, and all that it has printed.
type process struct {
	cmd  *exec.Cmd
	stop func()
	mu   sync.Mutex
	said bytes.Buffer
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{cmd: cmd}
	cmd.Stdout, cmd.Stderr = p, p
	must(t, cmd.Start())
	p.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if p.stop(); t.Failed() {
			t.Logf("%v said:\n%s", cmd.Args[1:], p.log())
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.said.Write(data)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.said.String()
}

// program is a dispatcher or a worker in a process of its own.
type program struct {
	*process
	weirtest.Client
}

func start(t *testing.T, c *weirtest.Cluster, name string, env ...string) program {
	config := write(t, t.TempDir(), "weir.yaml", fmt.Sprintf("%s\nnats: {url: %q}\nredis: {url: %q}\n", c.YAML, c.NATS, c.Redis))
	cmd := exec.Command(os.Args[0], "-c", config, "--listen", "127.0.0.1:0")
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OTEL_") })
	cmd.Env = slices.Concat(inherited, env, []string{programVariable + "=" + name, "GORACE=atexit_sleep_ms=0"})
	p := program{process: launch(t, cmd)}
	var found []string
	weirtest.Eventually(t, name+" listens", func() bool {
		found = regexp.MustCompile(`listening.*(http://[\d.:]+)`).FindStringSubmatch(p.log())
		return found != nil
	})
	p.Client = weirtest.NewClient(t, found[1])
	weirtest.Eventually(t, name+" is ready", func() bool { return p.Do(http.MethodGet, "/readyz", "").Status == http.StatusOK })
	return p
}
