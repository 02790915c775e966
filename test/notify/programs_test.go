package notify_test

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// command runs a program from the repository's root, with env added to the environment.
func command(t *testing.T, env string, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*weirtest.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = "../..", append(os.Environ(), env), t.Output()
	return cmd
}

func wantOutput(t *testing.T, cmd *exec.Cmd, want string) string {
	t.Helper()
	out, err := cmd.Output()
	if err != nil || !strings.Contains(string(out), want) {
		t.Fatalf("%v printed %q, want %q (%v)", cmd.Args, out, want, err)
	}
	return strings.TrimSpace(string(out))
}

func TestExamplesAndTheWebhooksCommand(t *testing.T) {
	t.Parallel()
	bin := t.TempDir() + string(filepath.Separator)
	wantOutput(t, command(t, "", "go", "build", "-ldflags=-s -w", "-o", bin, "./cmd/weir", "./examples/go", "./examples/webhook-receiver"), "")
	w := cluster(t, "notify: {"+allowLoopback+"}").Serve()
	webhooks := func(t *testing.T, want string, args ...string) string {
		t.Helper()
		return wantOutput(t, command(t, "WEIR_ADMIN_KEY=", append([]string{bin + "weir", "webhooks", "--server", w.URL}, args...)...), want)
	}

	t.Run("go", func(t *testing.T) {
		wantOutput(t, command(t, "", bin+"go", "-nats", w.NATS, "[out:3] Hello"), "The old dam\n")
	})
	t.Run("node", func(t *testing.T) {
		_, err := os.Stat("../../examples/node/node_modules") // from npm ci
		needs(t, err)
		wantOutput(t, command(t, "NATS_URL="+w.NATS, program(t, "node"), "examples/node/job.js", "[out:3] Hello"), "The old dam\n")
	})
	t.Run("curl", func(t *testing.T) {
		program(t, "curl")
		wantOutput(t, command(t, "WEIR_URL="+w.URL, program(t, "sh"), "examples/curl/job.sh"), `"status":"completed"`)
	})
	t.Run("receiver, with the secret from before a rotation", func(t *testing.T) {
		old := webhooks(t, "whsec_", "secret", "default")
		if fresh := webhooks(t, "whsec_", "rotate", "default"); fresh == old || fresh != webhooks(t, "", "secret", "default") {
			t.Error("the secret was not replaced")
		}
		receiver := command(t, "WEBHOOK_SECRET="+old, bin+"webhook-receiver", "-listen", "127.0.0.1:0")
		out, err := receiver.StdoutPipe()
		must(t, err)
		must(t, receiver.Start())
		t.Cleanup(func() { _ = receiver.Wait() }) // the test's context has ended it
		lines := bufio.NewScanner(out)
		lines.Scan()
		w.Submit(hello(), `"id":"a"`, to("webhook", strings.TrimPrefix(lines.Text(), "listening on ")))
		if lines.Scan(); lines.Text() != `job.completed a "The old dam"` {
			t.Errorf("it printed %q", lines.Text())
		}
	})
	t.Run("dead letters", func(t *testing.T) {
		var mended atomic.Bool
		endpoint := receivers.NewEndpoint(t, func(w http.ResponseWriter, _ *http.Request, _ receivers.Call) {
			if !mended.Load() {
				w.WriteHeader(http.StatusGone)
			}
		})
		w.Submit(hello(), `"id":"b"`, to("webhook", endpoint.URL))
		awaitNotified(t, w.Client, "b", `{"webhook":"failed"}`)
		id := endpoint.Await(1)[0].ID()
		webhooks(t, "answered 410", "list")
		webhooks(t, `"id":"`+id+`"`, "--json", "--tenant", "default")
		mended.Store(true)
		webhooks(t, id+" pending", "replay", "--all")
		awaitNotified(t, w.Client, "b", `{"webhook":"delivered"}`)
		webhooks(t, "No notification", "list")
	})
}
