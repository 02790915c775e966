package notify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/notify"
)

func TestEveryEndingIsAnnounced(t *testing.T) {
	t.Parallel()
	endpoint, secret := receivers.NewEndpoint(t, nil), notify.NewSecret()
	fleet := weirtest.NewFleet(t, weirtest.NewProvider(t, sim.Config{}).Config(oneADay)+
		fmt.Sprintf("public_url: %s\nnotify: {webhook: {allow: [127.0.0.0/8], secret: %q}}", publicURL, secret))
	w := fleet.Dispatcher()
	hook := to("webhook", endpoint.URL)
	w.Submit(hello(), hook, `"id":"expired"`, `"max_wait_seconds":1.5`)
	awaitNotified(t, w.Client, "expired", `{"webhook":"pending"}`)
	fleet.Worker()

	link := w.Submit(hello(), hook, `"id":"completed"`).URL
	if w.Await("completed").Notified == nil {
		t.Error("a read that was held does not say how the webhook stands")
	}
	w.Submit(hello(), hook, `"id":"cancelled"`, forADay)
	w.Do(http.MethodPost, "/v1/jobs/cancelled/cancel", "")
	js, err := jetstream.New(fleet.Connect())
	must(t, err)
	_, err = js.Publish(t.Context(), "weir.jobs.standard.default", []byte(weirtest.JobOf(weirtest.Chat("no such model", "Hello"), hook, `"id":"failed"`)))
	must(t, err)

	for _, call := range endpoint.Await(4) {
		id := call.Get("data.id").Str
		if err := call.Verify(secret); err != nil || call.Get("type").Str != "job."+id || (id == "completed" && (link == "" || call.Get("data.url").Str != link)) {
			t.Errorf("%s: %v", call.Body, err)
		}
		awaitNotified(t, w.Client, id, `{"webhook":"delivered"}`)
	}
	if got := w.Do(http.MethodGet, "/v1/jobs", "").Get("data.#.notified.webhook"); strings.Count(got.Raw, "delivered") != 4 {
		t.Errorf("the list has %s", got.Raw)
	}
	if r := w.Do(http.MethodGet, "/admin/v1/tenants/default/webhook-secret", ""); r.Status != http.StatusConflict {
		t.Errorf("a dispatcher offered a secret that signs nothing: %d %s", r.Status, r.Body)
	}
}

func TestBadTargetsAreRefusedAtSubmission(t *testing.T) {
	t.Parallel()
	endpoint := receivers.NewEndpoint(t, nil)
	w := cluster(t, "").Serve()
	for field, cause := range map[string]string{
		to("webhook", endpoint.URL):                        "notify.webhook.allow",
		to("webhook", "example.com/hook"):                  "not an http or https URL",
		to("email", "a@example.com\r\nBcc: b@example.com"): "line break",
		to("email", "a@example.com"):                       "notify.email.smtp",
		to("sms", "1"):                                     `"sms"`,
	} {
		if r := w.Do(http.MethodPost, "/v1/jobs", weirtest.JobOf(hello(), field)); r.Status != http.StatusBadRequest || !strings.Contains(r.Get("error.message").Str, cause) {
			t.Errorf("%s: %d %s", field, r.Status, r.Body)
		}
	}
}

func TestQuotaWarningReachesATenantMadeAtRunTime(t *testing.T) {
	t.Parallel()
	endpoint := receivers.NewEndpoint(t, nil)
	w := cluster(t, "admin_key: admin\nnotify: {"+allowLoopback+"}").Serve()
	admin := w.As("admin")
	made := admin.Do(http.MethodPost, "/admin/v1/tenants", fmt.Sprintf(`{"name":"acme","limits":{"rpd":5},"webhook":%q}`, endpoint.URL))
	acme := w.As(made.Get("key").Str)
	for range 5 {
		acme.Await(acme.Submit(hello()).ID)
	}
	const path = "/admin/v1/tenants/acme/webhook-secret"
	call := endpoint.Await(1)[0]
	if err := call.Verify(admin.Do(http.MethodGet, path, "").Get("secret").Str); err != nil || call.Get("type").Str != "quota.warning" || call.Get("data.tenant").Str != "acme" {
		t.Errorf("%s: %v", call.Body, err)
	}
	for _, path := range []string{path, "/admin/v1/webhooks/failed"} {
		if r := acme.Do(http.MethodGet, path, ""); r.Status != http.StatusUnauthorized {
			t.Errorf("a tenant read %s: %d", path, r.Status)
		}
	}
}
