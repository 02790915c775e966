package tenants_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func program(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "WEIR_ADMIN_KEY="+adminKey, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// serveProcess runs weir serve in dir, and gives its URL and a way to kill it with no warning.
func serveProcess(t *testing.T, dir string) (url string, kill func()) {
	cmd := program(t, "serve", "--listen", "127.0.0.1:0", "-c", filepath.Join(dir, "weir.yaml"))
	log, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, url, ok := strings.Cut(lines.Text(), "msg=listening url="); ok {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return url, kill
		}
		t.Log(lines.Text())
	}
	t.Fatal("weir serve did not start")
	return "", nil
}

func TestCapsHoldWhenServeIsKilled(t *testing.T) {
	t.Parallel()
	provider, dir := weirtest.NewProvider(t, sim.Config{}), t.TempDir()
	yaml := provider.Config(priced) + "data_dir: '" + filepath.Join(dir, "data") + "'\ntenants: {a: {key: a, limits: {usd_per_month: 2}}}"
	if err := os.WriteFile(filepath.Join(dir, "weir.yaml"), []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	client := http.Client{Timeout: weirtest.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	status := http.StatusOK
	// Each life is too short for a checkpoint, and the three together ask for more than the cap.
	for range 3 {
		url, kill := serveProcess(t, dir)
		for range 40 {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/chat/completions", strings.NewReader(hello()))
			request.Header.Set("Authorization", "Bearer a")
			response, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			status = response.StatusCode
			response.Body.Close()
		}
		kill()
	}
	want(t, "the last call", status, http.StatusTooManyRequests)
	stats := provider.Stats()
	if spent := float64(stats.InputTokens+stats.OutputTokens) / 1000; spent > 2 || spent < 1.7 {
		t.Errorf("the provider counted $%v of a cap of $2", spent)
	}
}

func TestTheTenantsCommand(t *testing.T) {
	t.Parallel()
	w, _ := serve(t, twoTenants+"plans: {free: {limits: {rpd: 5}}}")
	weir := func(code int, args string) string {
		t.Helper()
		cmd := program(t, append([]string{"tenants", "--server", w.URL}, strings.Fields(args)...)...)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != code {
			t.Errorf("%s: exit %d, want %d: %s", args, cmd.ProcessState.ExitCode(), code, out)
		}
		return string(out)
	}
	key := regexp.MustCompile(`weir-\w+`).FindString(weir(0, "create acme --plan free --limits tpd=2e6,usd_per_day=1.5 --default-plan free --max-queued-bytes 1MiB"))
	want(t, "the printed key", outcome(call(w.As(key))), "200")
	changed := gjson.Parse(weir(0, "change acme --weight 2 --limits tpd=0 --json"))
	want(t, "settings", changed.Get("[plan,weight,limits,users,max_queued_bytes]").Raw, `["free",2,{"usd_per_day":1.5},{"default_plan":"free"},1048576]`)
	weir(0, "suspend acme --for 1d --reason unpaid")
	mentions(t, weir(0, "list"), "acme", "rpd=5,usd_per_day=1.5", "suspended until", "unpaid")
	mentions(t, weir(0, "resume acme"), "active")
	mentions(t, weir(0, "rotate acme --grace 1h"), "Key: weir-")
	want(t, "the old key", outcome(call(w.As(key))), "200")
	mentions(t, weir(0, "delete acme"), "deleted")
	mentions(t, weir(1, "show acme"), "no tenant")
	mentions(t, weir(2, "create x --limits rpm=many"), "give a number")
}
