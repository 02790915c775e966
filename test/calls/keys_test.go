package calls_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// servePool starts Weir with the keys key-a and key-b, the second in the given account.
func servePool(t *testing.T, account, model string) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{Record: 100})
	return weirtest.Serve(t, fmt.Sprintf(`
providers: {sim: {type: openai, base_url: %q, keys: [{secret: key-a}, {secret: key-b, account: %s}]}}
models: {chat: {provider: sim, %s}}`, provider.URL, account, model)), provider
}

func TestKeysOfOneAccountShareItsMeters(t *testing.T) {
	t.Parallel()
	for account, want := range map[string]int{"default": 10, "other": 20} {
		weir, provider := servePool(t, account, "limits: {rpd: 10}")
		for range 25 {
			call(weir, hello(), "Weir-Max-Wait", "10")
		}
		// Up to a tenth of a limit is held back as a margin.
		if stats := provider.Stats(); stats.Calls > want || stats.Calls < want*8/10 || len(stats.ByKey) != 2 {
			t.Errorf("with key-b in account %s, got %+v, want about %d calls on both keys", account, stats.ByKey, want)
		}
	}
}

func TestAccountIsChosenByWhatIsLeft(t *testing.T) {
	t.Parallel()
	weir, provider := servePool(t, "large", "limits: {rpd: 100}, accounts: {large: {limits: {rpd: 900}}}")
	for range 20 {
		wantModel(t, call(weir, hello()), "chat")
		time.Sleep(60 * time.Millisecond) // an account paces its first calls, and work takes whichever is free
	}
	if keys := provider.Stats().ByKey; keys["key-b"].Calls < 2*keys["key-a"].Calls {
		t.Errorf("got %+v, want most calls on the larger account", keys)
	}
}

func TestCachedPromptKeepsItsAccount(t *testing.T) {
	t.Parallel()
	system := fmt.Sprintf(`{"role":"system","content":%q}`, sim.Prompt(2000, 1))
	for name, send := range map[string]func(*weirtest.Process, int) weirtest.Response{
		"session": func(weir *weirtest.Process, _ int) weirtest.Response { return call(weir, hello(), "Weir-Session", "s") },
		"prefix": func(weir *weirtest.Process, i int) weirtest.Response {
			return call(weir, fmt.Sprintf(`{"model":"chat","messages":[%s,{"role":"user","content":"Question %d"}]}`, system, i))
		},
	} {
		weir, provider := servePool(t, "other", "limits: {rpd: 100}")
		for i := range 8 {
			wantModel(t, send(weir, i), "chat")
		}
		if keys := provider.Stats().ByKey; len(keys) != 1 {
			t.Errorf("%s: got %+v, want one account", name, keys)
		}
		wantModel(t, call(weir, hello()), "chat")
		if keys := provider.Stats().ByKey; len(keys) != 2 {
			t.Errorf("%s: got %+v, want other work on the account with more left", name, keys)
		}
	}
}

// logged is a test that also keeps what Weir logs.
type logged struct {
	*testing.T
	mu  sync.Mutex
	log bytes.Buffer
}

func (l *logged) Output() io.Writer { return l }

func (l *logged) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(p)
}

func TestProviderKeyIsShownToNobody(t *testing.T) {
	t.Parallel()
	const key = "sk-0123456789abcdefghij"
	for _, kind := range []sim.FaultKind{sim.Unauthorized, sim.NoCredit, sim.BadRequest, sim.ServerError} {
		provider := weirtest.NewProvider(t, sim.Config{Faults: []sim.Fault{{Kind: kind, Message: "Trouble with " + key + " here"}}})
		l := &logged{T: t}
		weir := weirtest.Serve(l, strings.Replace(provider.Config(""), "sim-key", key, 1)+quickRetries+"breaker: {cooldown: 100ms}")
		messages, err := weir.Connect().SubscribeSync("weir.>")
		if err != nil {
			t.Fatal(err)
		}
		job := weir.Await(weir.Submit(hello(), `"max_wait_seconds":1`).ID)
		seen := fmt.Sprint(string(job.JSON()), call(weir, hello()), call(weir, hello(streamed)))
		weir.Stop(0)
		for msg, err := messages.NextMsg(0); err == nil; msg, err = messages.NextMsg(0) {
			seen += string(msg.Data)
		}
		if seen += l.log.String(); strings.Contains(seen, key[3:]) || !strings.Contains(seen, "Trouble with") {
			t.Errorf("%s: want the provider's message without its key, in %q", kind, seen)
		}
	}
}

// untrustedURL is a provider to which no connection can be made, since its certificate is unknown.
func untrustedURL(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}
