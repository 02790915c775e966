package batches_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// serveProcess runs weir serve, and gives its tenant and a way to kill it with no warning.
func serveProcess(t *testing.T, config string) (_ user, kill func()) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "serve", "--listen", "127.0.0.1:0", "-c", config)
	cmd.Env = append(os.Environ(), asProgram+"=1")
	log := got(cmd.StderrPipe())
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
			go func() { _, _ = io.Copy(os.Stderr, log) }()
			return userAt(t, url, "a"), kill
		}
		t.Log(lines.Text())
	}
	t.Fatal("weir serve did not start")
	return user{}, nil
}

// reach waits until so many lines are complete, for as long as the batch keeps moving.
func (u user) reach(id string, count int) {
	u.t.Helper()
	for done := int64(0); done < int64(count); {
		done = u.until(id, "the batch moves on", func(b *openai.Batch) bool { return b.RequestCounts.Completed > done }).RequestCounts.Completed
	}
}

func TestABatchOutlivesKillsWithABriefRetention(t *testing.T) {
	t.Parallel()
	const slots = 16
	count := 600
	if *full {
		count = 50_000
	}
	provider, dir := weirtest.NewProvider(t, sim.Config{}), t.TempDir()
	config := filepath.Join(dir, "weir.yaml")
	yaml := provider.Config(fast) + twoTenants + fmt.Sprintf("data_dir: '%s'\nretention: 1s\nworker: {concurrency: %d}\n", filepath.Join(dir, "data"), slots)
	if err := os.WriteFile(config, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	u, kill := serveProcess(t, config)
	file := got(u.tryUpload(lines(count)))
	kill()
	u, kill = serveProcess(t, config)
	b := got(u.order(file.ID, "24h"))
	kill()
	// The provider's count tells when to kill, since the batch's own moves only just after it has saved.
	for _, calls := range []int{count / 5, count * 2 / 3} {
		_, kill = serveProcess(t, config)
		for seen := 0; seen < calls; seen = provider.Stats().Calls {
			weirtest.Eventually(t, "lines are run", func() bool { return provider.Stats().Calls > seen })
			time.Sleep(time.Duration(count) * time.Microsecond) // Stats copies a count for each line
		}
		kill()
		time.Sleep(1100 * time.Millisecond) // every result is now past its retention
	}
	u, _ = serveProcess(t, config)
	u.reach(b.ID, count)
	u.answered(u.ended(b.ID, openai.BatchStatusCompleted), count)
	again := provider.Stats().Calls - count
	t.Logf("%d of %d lines were called again", again, count)
	if again > 2*slots {
		t.Errorf("only the %d calls in flight at each of two kills may be made again", slots)
	}
}

func TestABatchOutlivesItsLeaders(t *testing.T) {
	t.Parallel()
	const count = 400
	provider := weirtest.NewProvider(t, sim.Config{})
	fleet := weirtest.NewFleet(t, provider.Config(fast)+"retention: 1s\ntenants: {a: {key: a, limits: {rps: 100}}}")
	first, second := fleet.Dispatcher(), fleet.Dispatcher()
	fleet.Worker()
	u := userAt(t, second.URL, "a")
	b := u.start(lines(count))
	u.reach(b.ID, 1)
	got(u.Files.Delete(t.Context(), b.InputFileID)) // its content stays for as long as the batch needs it
	first.Stop(0)
	u.reach(b.ID, count/2)
	second.Stop(0)
	// The worker ends what it has while no dispatcher runs.
	last := fleet.Dispatcher()
	u = userAt(t, last.URL, "a")
	u.answered(u.ended(b.ID, openai.BatchStatusCompleted), count)
	equal(t, "calls", provider.Stats().Calls, count)
	weirtest.Eventually(t, "the batch lets its jobs' results expire", func() bool {
		return last.As("a").Do(http.MethodGet, fmt.Sprint("/v1/jobs/", b.ID, "-", count), "").Status == http.StatusNotFound
	})
}
