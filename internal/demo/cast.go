package demo

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
)

// cast is the tenants of a Show, and the provider that lets them down.
type cast struct {
	provider *sim.Server
	hooks    string // the receiver's URL
	secret   string // in each tenant's key

	url    string
	client *http.Client
	sends  sync.WaitGroup
}

// errand is a kind of request that a tenant makes.
type errand struct {
	tenant, model string
	priority      string // empty for a live call
	tokens        int    // of input, on average
	hook          string // a path at the receiver
	flaw          string // a member that the provider will refuse
}

// act is a part of the cycle.
type act struct {
	share float64 // of the cycle
	says  string
	play  func(length time.Duration)
}

// perform plays the cycle over and over, until ctx ends.
func (c *cast) perform(ctx context.Context, url string, cycle time.Duration, out io.Writer) {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	defer transport.CloseIdleConnections()
	defer c.sends.Wait()
	c.url, c.client = url, &http.Client{Transport: transport}

	chat := errand{tenant: "support", model: "chat", tokens: 700}
	for e, gap := range map[errand]time.Duration{
		chat: 1200 * time.Millisecond,
		{tenant: "search", model: "summarize", priority: "standard", tokens: 1000, hook: "summaries"}:       2 * time.Second,
		{tenant: "search", model: "gpt-4o-mini", priority: "standard", tokens: 300}:                         time.Second,
		{tenant: "analytics", model: "claude-sonnet", priority: "batch", tokens: 1500}:                      5 * time.Second,
		{tenant: "trial", model: "chat", priority: "standard", tokens: 400}:                                 8 * time.Second,
		{tenant: "search", model: "gpt-4o-mini", priority: "standard", tokens: 300, hook: retiredHook}:      cycle / 2,
		{tenant: "trial", model: "gpt-4o-mini", priority: "standard", tokens: 200, flaw: `"temprature":0,`}: cycle / 2,
	} {
		c.sends.Go(func() { c.repeat(ctx, e, gap, ctx.Done()) })
	}

	acts := []act{
		{0.08, "Calm: support makes live calls; search, analytics and trial submit jobs.", func(time.Duration) {}},
		{0.17, "Overload: analytics submits a backlog at batch priority. Urgent work goes ahead of it.", func(time.Duration) {
			for range 100 {
				c.send(ctx, errand{tenant: "analytics", model: "gpt-4o", priority: "batch", tokens: 1500})
			}
		}},
		{0.15, "Surge: support's calls pass the quota, and the overflow goes to a smaller model.", func(length time.Duration) {
			surge, cancel := context.WithTimeout(ctx, length)
			defer cancel()
			c.repeat(ctx, chat, 130*time.Millisecond, surge.Done())
		}},
		{0.1, "The provider answers 429 to a few calls. Weir waits as told, and loses none.", func(length time.Duration) {
			c.provider.Inject(sim.Fault{Kind: sim.RateLimit, Model: "gpt-4o", Calls: 3, For: length, RetryAfter: length / 8})
		}},
		{0.15, "Outage: gpt-4o fails. Its breaker opens, and its routes move to claude-sonnet.", func(length time.Duration) {
			c.provider.Inject(sim.Fault{Kind: sim.Overloaded, Model: "gpt-4o", For: length})
		}},
		{0.35, "Recovery: a probe closes the breaker, and the backlog drains.", func(time.Duration) {}},
	}
	for i := 0; ctx.Err() == nil; i++ {
		a := acts[i%len(acts)]
		length := time.Duration(a.share * float64(cycle))
		over := time.After(length)
		fmt.Fprintf(out, "%s  %s\n", time.Now().Format(time.TimeOnly), a.says)
		a.play(length)
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}

// repeat sends e at once, and then about once a gap until stop closes.
func (c *cast) repeat(ctx context.Context, e errand, gap time.Duration, stop <-chan struct{}) {
	for {
		c.send(ctx, e)
		select {
		case <-time.After(gap/2 + rand.N(gap)):
		case <-stop:
			return
		}
	}
}

// send does not wait for the answer or judge it: what becomes of a request is for the dashboard to show.
func (c *cast) send(ctx context.Context, e errand) {
	input := e.tokens/2 + rand.N(e.tokens)
	path, body := "/v1/chat/completions", fmt.Sprintf(`{"model":%q,%s"max_tokens":%d,"messages":[{"role":"user","content":%s}]}`,
		e.model, e.flaw, input/4, gjson.AppendJSONString(nil, sim.Prompt(input, input/5)))
	if e.priority != "" {
		var notify string
		if e.hook != "" {
			notify = fmt.Sprintf(`,"notify":{"webhook":%q}`, c.hooks+e.hook)
		}
		path, body = "/v1/jobs", fmt.Sprintf(`{"request":%s,"priority":%q%s}`, body, e.priority, notify)
	}
	c.sends.Go(func() {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, strings.NewReader(body))
		if err != nil {
			return
		}
		req.Header.Set("Authorization", "Bearer "+e.tenant+"-"+c.secret)
		if resp, err := c.client.Do(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body) // so that the connection is used again
			_ = resp.Body.Close()
		}
	})
}

const retiredHook = "retired"

// receiver takes the tenants' webhooks. At retiredHook it refuses each for good, but only once, so that a retry succeeds.
type receiver struct{ refused sync.Map }

func (h *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.URL.Path, retiredHook) {
		return
	}
	if _, again := h.refused.LoadOrStore(r.Header.Get("Webhook-Id"), true); !again {
		w.WriteHeader(http.StatusGone)
	}
}
