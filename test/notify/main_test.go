// Package notify_test follows jobs through a whole Weir to their webhooks, letters and pages.
package notify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

const (
	allowLoopback = "webhook: {allow: [127.0.0.1]}"
	publicURL     = "https://weir.example.com"
	markup        = `<img src=x onerror="document.title='broken'"></div><script>document.title='broken'</script> & <b>世界</b>` + "\n  second line"
	// oneADay makes every job after the first wait, and forADay lets it.
	oneADay = "limits: {rpd: 1}"
	forADay = `"max_wait_seconds":1e6`
)

func cluster(t *testing.T, yaml string) *weirtest.Cluster {
	return weirtest.NewCluster(t, weirtest.NewProvider(t, sim.Config{}).Config("")+yaml)
}

func hello() string { return weirtest.Chat("chat", "[out:3] Hello") }

// saying is a request whose answer is text in JSON quotes: the simulator answers a schema with a value that fits it.
func saying(text string) (request, answer string) {
	var quoted strings.Builder
	enc := json.NewEncoder(&quoted)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(text)
	answer = strings.TrimSpace(quoted.String())
	return weirtest.Chat("chat", "Hello", `"response_format":{"type":"json_schema","json_schema":{"name":"a","schema":{"const":`+answer+`}}}`), answer
}

func to(channel, target string) string {
	quoted, _ := json.Marshal(target)
	return fmt.Sprintf(`"notify":{%q:%s}`, channel, quoted)
}

// behind gives the address that a proxy at publicURL would pass a link on to.
func behind(w *weirtest.Process, link string) string {
	return strings.Replace(link, publicURL, w.URL, 1)
}

func awaitNotified(t *testing.T, c weirtest.Client, id, notified string) {
	t.Helper()
	weirtest.Eventually(t, id+" is "+notified, func() bool { return c.Do(http.MethodGet, "/v1/jobs/"+id, "").Get("notified").Raw == notified })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// needs skips a test for want of something, except in CI.
func needs(t *testing.T, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
}

func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	needs(t, err)
	return path
}
