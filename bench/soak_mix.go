package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	mixRate = 120
	mixText = "Five in six are jobs, over HTTP, `weir.api` and plain publishes; the rest are live calls, half of them streamed. " +
		"A fifth of the jobs have a webhook, and about one in 25 is cancelled. One request in 101 has 100 KB, and one in 2,400 has 2 MB. " +
		"The provider refuses 2% of calls and fails 1%. There is a new user every second and a new session five times a second, each with limits."
	refusedOnPurpose = "refused on purpose"
)

// mix is the steady traffic of the soak.
type mix struct {
	*deployment
	webhook              string
	small, large, larger string // prompts

	accepted, ended, notified, delivered, live, failures atomic.Int64
	firstFailure                                         sync.Once
	failure                                              error
}

func (s *site) deployMix(h shape) (*mix, error) {
	d, _, err := s.deployTenants(h,
		sim.Config{
			Limits: unbounded(), Latency: sim.Latency{Base: 200 * time.Millisecond},
			Faults: []sim.Fault{{Kind: sim.BadRequest, Probability: 0.02, Message: refusedOnPurpose}, {Kind: sim.ServerError, Probability: 0.01}},
		},
		fmt.Sprintf("retention: %v\n", soakRetention)+localWebhooks+
			"plans: {member: {limits: {rpm: 10000, tpm: 100000000}, session: {limits: {tokens: 100000000}, ttl: 1m}}}\n"+
			tenantsYAML("users: {default_plan: member}"))
	if err != nil {
		return nil, err
	}
	m := &mix{deployment: d, small: sim.Prompt(200, 16), large: sim.Prompt(1e5, 16)[:1e5], larger: sim.Prompt(1e6, 16)[:2e6]}
	hooks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		m.delivered.Add(1)
	}))
	m.webhook, s.cleanups = hooks.URL, append(s.cleanups, hooks.Close)
	_, err = d.js.Conn().Subscribe(jobs.ResultSubject("t0", "*"), func(*nats.Msg) { m.ended.Add(1) })
	return m, err
}

// run counts a request that goes wrong and carries on, so that one mishap does not cost the whole soak.
func (m *mix) run(ctx context.Context, span time.Duration) error {
	moments := randomMoments(rand.New(rand.NewPCG(m.seed, 5)), 1+int(mixRate*span.Seconds()), span)
	return onSchedule(ctx, moments, func(ctx context.Context, i int) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if err := m.send(ctx, i); err != nil {
			m.failures.Add(1)
			m.firstFailure.Do(func() { m.failure = fmt.Errorf("request %d: %w", i, err) })
		}
		return nil
	})
}

// send makes the ith request. Its periods are chosen so that each way in meets each kind of request that it can carry.
func (m *mix) send(ctx context.Context, i int) error {
	prompt := m.small
	if i%2400 == 2 {
		prompt = m.larger // over HTTP, since it is more than a NATS message holds
	} else if i%101 == 0 {
		prompt = m.large
	}
	id, user, session := fmt.Sprint("job-", i), fmt.Sprint("user-", i/mixRate), fmt.Sprint("session-", 5*i/mixRate)
	if i%6 == 0 {
		return m.call(ctx, prompt, i%12 == 0, user, session)
	}
	notify := ""
	if i%5 == 0 {
		notify = fmt.Sprintf(`"notify":{"webhook":%q},`, m.webhook)
	}
	job := fmt.Appendf(nil, `{"id":%q,"user":%q,"session":%q,%s"request":%s}`, id, user, session, notify, chatRequest(`"max_tokens":64,`, prompt))
	var err error
	switch i % 6 {
	case 1:
		_, err = m.js.Publish(ctx, jobs.PublishSubject(priority.Batch, "t0"), job)
	case 3, 5:
		err = m.submitOnAPI(ctx, "t0", job)
	default:
		_, err = m.request(ctx, http.MethodPost, m.address+"/v1/jobs", job)
	}
	if err != nil {
		return err
	}
	if m.accepted.Add(1); notify != "" {
		m.notified.Add(1)
	}
	// A published job may still be in its inbox, where a cancel would not find it.
	if i%6 != 1 && i%19 == 0 {
		_, err = m.request(ctx, http.MethodPost, m.address+"/v1/jobs/"+id+"/cancel", nil)
	}
	return err
}

func (m *mix) call(ctx context.Context, prompt string, stream bool, user, session string) error {
	req, err := newCall(ctx, m.address, chatRequest(fmt.Sprintf(`"max_tokens":64,"stream":%v,`, stream), prompt))
	if err != nil {
		return err
	}
	req.Header.Set("Weir-User", user)
	req.Header.Set("Weir-Session", session)
	m.live.Add(1)
	body, err := fetch(m.web, req)
	if gjson.GetBytes(body, "error.message").Str == refusedOnPurpose {
		return nil
	}
	if text, whole := answerText(body, stream); err == nil && (!whole || text == "") {
		return fmt.Errorf("a wrong answer: %.300q", body)
	}
	return err
}

// settle waits for the last results and webhooks, and gives the counts.
func (m *mix) settle() ([]string, error) {
	err := await(m.ctx, "the last results and webhooks", startTimeout, func() error {
		if m.ended.Load() < m.accepted.Load() || m.delivered.Load() < m.notified.Load() {
			return fmt.Errorf("%d of %d results and %d of %d webhooks came", m.ended.Load(), m.accepted.Load(), m.delivered.Load(), m.notified.Load())
		}
		return nil
	})
	var cells []string
	for _, n := range []*atomic.Int64{&m.accepted, &m.ended, &m.delivered, &m.live, &m.failures} {
		cells = append(cells, count(int(n.Load())))
	}
	return cells, errors.Join(err, m.failure)
}
