// Package tenants_test shares one Weir between tenants, as they and its operator see it.
package tenants_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

const (
	// asProgram makes the test binary the weir program, for tests that need a real process.
	asProgram = "WEIR_TEST_AS_PROGRAM"

	adminKey = "operator"
	// twoTenants have their names as their keys.
	twoTenants = "admin_key: operator\ntenants: {a: {key: a}, b: {key: b}}\n"
	// priced makes a token cost a thousandth of a dollar.
	priced = "price: {input: 1000, output: 1000}, limits: {rpm: 1000000, tpm: 100000000}"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Weir())
	}
	// Days' caps start again at midnight, which must not fall within a test.
	if left := time.Until(time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < 2*time.Minute {
		time.Sleep(left)
	}
	weirtest.Main(m)
}

func hello() string { return weirtest.Chat("chat", "Hello", `"max_tokens":16`) }

func serve(t *testing.T, yaml string) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{})
	return weirtest.Serve(t, provider.Config(priced)+yaml), provider
}

// stalled is a dispatcher with no worker, so that work stays queued until the test starts one.
func stalled(t *testing.T, yaml string) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{})
	return weirtest.NewFleet(t, provider.Config(priced)+yaml).Dispatcher(), provider
}

func call(c weirtest.Client, headers ...string) weirtest.Response {
	return c.Do(http.MethodPost, "/v1/chat/completions", hello(), headers...)
}

func submit(c weirtest.Client, fields ...string) weirtest.Response {
	return c.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(hello(), fields...))
}

func get(c weirtest.Client, path string) weirtest.Response { return c.Do(http.MethodGet, path, "") }

// operate makes an admin call on /admin/v1/tenants that must succeed.
func operate(t *testing.T, w *weirtest.Process, method, path, body string) weirtest.Response {
	t.Helper()
	r := w.As(adminKey).Do(method, "/admin/v1/tenants"+path, body)
	if r.Status >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %d %s", method, path, r.Status, r.Body)
	}
	return r
}

// create makes a tenant and gives its key.
func create(t *testing.T, w *weirtest.Process, settings string) string {
	t.Helper()
	return operate(t, w, http.MethodPost, "", settings).Get("key").String()
}

// outcome is a response's status, with its error's code and scope if it has them.
func outcome(r weirtest.Response) string {
	return strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Get("error.code"), " ", r.Get("error.scope")))
}

func ending(job jobs.Job) string {
	if job.Error == nil {
		return string(job.Status)
	}
	return string(job.Status) + " " + string(job.Error.Code)
}

func requestsToday(c weirtest.Client, query string) float64 {
	return get(c, "/v1/usage"+query).Get(`quotas.#(meter=="rpd").used`).Float()
}

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s = %v, want %v", what, got, expected)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}

func subscribe(t *testing.T, w *weirtest.Process, subject string) *nats.Subscription {
	nc := w.Connect()
	sub, err := nc.SubscribeSync(subject)
	if err != nil || nc.Flush() != nil {
		t.Fatal(err)
	}
	return sub
}

func next(t *testing.T, sub *nats.Subscription) gjson.Result {
	t.Helper()
	msg, err := sub.NextMsg(weirtest.Patience)
	if err != nil {
		t.Fatalf("nothing came on %s: %v", sub.Subject, err)
	}
	return gjson.ParseBytes(msg.Data)
}

func nextEnding(t *testing.T, sub *nats.Subscription) string {
	t.Helper()
	var job jobs.Job
	if err := json.Unmarshal([]byte(next(t, sub).Raw), &job); err != nil {
		t.Fatal(err)
	}
	return job.ID + " " + ending(job)
}

func publish(t *testing.T, nc *nats.Conn, subject string, fields ...string) {
	t.Helper()
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(weirtest.Patience))
	if err == nil {
		_, err = js.Publish(t.Context(), subject, []byte(weirtest.JobOf(hello(), fields...)))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func request(t *testing.T, nc *nats.Conn, subject, body string) gjson.Result {
	t.Helper()
	msg, err := nc.Request(subject, []byte(body), weirtest.Patience)
	if err != nil {
		t.Fatal(err)
	}
	return gjson.ParseBytes(msg.Data)
}
