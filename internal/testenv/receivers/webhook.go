// Package receivers starts real webhook and mail servers on loopback, for tests to be notified at.
package receivers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"
)

// patience matters only when the test fails.
const patience = 60 * time.Second

// log is what a receiver has been sent.
type log[T Call | Mail] struct {
	t   testing.TB
	mu  sync.Mutex
	got []T
}

func (l *log[T]) add(item T) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.got = append(l.got, item)
	return len(l.got)
}

// All gives what has come so far.
func (l *log[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.got)
}

// Await is All, once there are at least n.
func (l *log[T]) Await(n int) []T {
	l.t.Helper()
	for deadline := time.Now().Add(patience); len(l.All()) < n; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("received %d, want %d", len(l.All()), n)
		}
	}
	return l.All()
}

// Call is one try at a webhook.
type Call struct {
	N      int // 1 for the receiver's first
	At     time.Time
	Path   string
	Header http.Header
	Body   []byte
}

// ID is the call's webhook-id.
func (c Call) ID() string { return c.Header.Get("Webhook-Id") }

// Get reads a path of the body's JSON.
func (c Call) Get(path string) gjson.Result { return gjson.GetBytes(c.Body, path) }

// Verify checks the signature with the Standard Webhooks library.
func (c Call) Verify(secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(c.Body, c.Header)
}

// Endpoint takes webhooks.
type Endpoint struct {
	log[Call]
	URL string
}

// NewEndpoint starts an endpoint that lives as long as the test. With no answer it says 200.
func NewEndpoint(t testing.TB, answer func(http.ResponseWriter, *http.Request, Call)) *Endpoint {
	e := &Endpoint{log: log[Call]{t: t}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the sender was stopped
		}
		call := Call{At: time.Now(), Path: r.URL.Path, Header: r.Header, Body: body}
		if call.N = e.add(call); answer != nil {
			answer(w, r, call)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	e.URL = server.URL
	return e
}
