package notify_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/notify"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func loopback() notify.Guard {
	return notify.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
}

func post(t *testing.T, guard notify.Guard, url, secrets string) error {
	t.Helper()
	parsed, err := notify.ParseSecrets(secrets)
	if err != nil {
		t.Fatal(err)
	}
	poster := notify.NewPoster(guard)
	defer poster.Close()
	return poster.Post(t.Context(), notify.Webhook{ID: "msg_1", URL: url, Body: []byte(`{"a":"é"}`)}, parsed)
}

func final(err error) bool {
	_, again := notify.Backoff(1, err)
	return !again
}

func TestEitherSecretVerifiesDuringRotation(t *testing.T) {
	endpoint, current, old := receivers.NewEndpoint(t, nil), notify.NewSecret(), notify.NewSecret()
	if err := post(t, loopback(), endpoint.URL, current+", "+old); err != nil {
		t.Fatal(err)
	}
	call := endpoint.Await(1)[0]
	if err := errors.Join(call.Verify(current), call.Verify(old)); err != nil || call.ID() != "msg_1" {
		t.Errorf("id %q: %v", call.ID(), err)
	}
	if call.Verify(notify.NewSecret()) == nil {
		t.Error("another secret verified")
	}
}

func TestWeakSecretsAreRefusedUnseen(t *testing.T) {
	for _, text := range []string{"", " , ", "whsec_", "hunter2!", "whsec_aHVudGVy", notify.NewSecret() + " hunter2!"} {
		if _, err := notify.ParseSecrets(text); err == nil || strings.Contains(err.Error(), "hunter") || !strings.Contains(err.Error(), "openssl") {
			t.Errorf("ParseSecrets(%q): %v", text, err)
		}
	}
}

func TestGuardHoldsWhenDialling(t *testing.T) {
	endpoint := receivers.NewEndpoint(t, nil)
	for _, url := range []string{endpoint.URL, strings.Replace(endpoint.URL, "127.0.0.1", "localhost", 1)} {
		if err := post(t, notify.Guard{}, url, notify.NewSecret()); !final(err) || !strings.Contains(err.Error(), "notify.webhook.allow") {
			t.Errorf("%s: %v", url, err)
		}
	}
	if n := len(endpoint.All()); n != 0 {
		t.Errorf("%d calls got through", n)
	}
}

func TestAnswersDecideTheNextTry(t *testing.T) {
	endpoint := receivers.NewEndpoint(t, func(w http.ResponseWriter, r *http.Request, _ receivers.Call) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", strings.ReplaceAll(r.URL.RawQuery, "+", " "))
		w.WriteHeader(status)
	})
	inTwoHours := strings.ReplaceAll(time.Now().Add(2*time.Hour).UTC().Format(http.TimeFormat), " ", "+")
	cases := map[string]time.Duration{ // 0 for none
		"/500": time.Second, "/404": time.Second, "/307": time.Second, "/410": 0, "/503?soon": time.Second,
		"/429?120": 2 * time.Minute, "/503?" + inTwoHours: 2 * time.Hour, "/503?99999999999999999999": 24 * time.Hour,
	}
	for path, want := range cases {
		err := post(t, loopback(), endpoint.URL+path, notify.NewSecret())
		if wait, _ := notify.Backoff(1, err); err == nil || wait < want*3/4 || wait > want*101/100 {
			t.Errorf("%s: waits %v, want about %v (%v)", path, wait, want, err)
		}
	}
	if n := len(endpoint.All()); n != len(cases) {
		t.Errorf("%d calls for %d posts: a redirect was followed", n, len(cases))
	}
	if err := post(t, loopback(), endpoint.URL+"/204", notify.NewSecret()); err != nil {
		t.Error(err)
	}
}

func TestBrokenConnectionHidesTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	if err := post(t, loopback(), server.URL+"/token?token", notify.NewSecret()); err == nil || final(err) || strings.Contains(err.Error(), "token") {
		t.Errorf("got %v", err)
	}
}

func TestWaitsGrowFromASecondToADay(t *testing.T) {
	var last time.Duration
	down := errors.New("down")
	for n := 1; n < notify.MaxTries; n++ {
		wait, again := notify.Backoff(n, down)
		if !again || wait > 24*time.Hour || wait < last*9/10 || (n == 1 && wait > time.Second) {
			t.Errorf("after try %d: %v, %v", n, wait, again)
		}
		last = wait
	}
	if _, again := notify.Backoff(notify.MaxTries, down); again || last < 18*time.Hour {
		t.Errorf("the last wait is %v, and another follows: %v", last, again)
	}
}
