package notify_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"time"

	"github.com/weir/weir/notify"
)

func Example() {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer receiver.Close()
	secrets, err := notify.ParseSecrets(notify.NewSecret())
	if err != nil {
		log.Fatal(err)
	}
	poster := notify.NewPoster(notify.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	defer poster.Close()

	err = poster.Post(context.Background(), notify.Webhook{ID: "msg_1", URL: receiver.URL, Body: []byte(`{}`)}, secrets)
	wait, again := notify.Backoff(1, err)
	fmt.Println(err, again, wait.Round(time.Second))
	// Output: the receiver answered 503 true 2m0s
}
