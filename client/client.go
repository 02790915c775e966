// Package client is the Go producer's API: it submits jobs to Weir over NATS, follows them to their
// results, and verifies webhooks.
//
// A refusal by Weir is a *jobs.Error. A job that ran and failed is no error: its Status and Error say so.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	// patience outlasts a restart of Weir or a change of its leader.
	patience = 45 * time.Second
	// askTimeout is how long a reply is awaited. A dispatcher gives its own verdict sooner.
	askTimeout = 20 * time.Second
	askPause   = 250 * time.Millisecond
)

// ErrUnavailable says that Weir gave no answer for 45 s, or until the context ended. The request may
// have been carried out, and is safe to repeat.
var ErrUnavailable = errors.New("no answer from Weir")

// Client acts for one tenant. It is safe for concurrent use.
type Client struct {
	nc     *nats.Conn
	tenant string
}

// New makes a client on nc, which stays the caller's to close. With no tenants configured, the tenant is "default".
func New(nc *nats.Conn, tenant string) (*Client, error) {
	if !jobs.ValidID(tenant) {
		return nil, fmt.Errorf("tenant %.80q must be letters, digits, '_' or '-'", tenant)
	}
	return &Client{nc: nc, tenant: tenant}, nil
}

// Submit returns once the job is on disk, with its expected wait. To repeat it with the same ID gives
// the same job. A submission with no ID gets one, which the returned job has even after an error.
func (c *Client) Submit(ctx context.Context, s jobs.Submission) (jobs.Job, error) {
	if s.ID == "" {
		s.ID = ulid.Make().String()
	}
	job, err := ask[jobs.Job](ctx, c, "submit", s)
	job.ID = s.ID
	return job, err
}

// Do submits a job and waits for it to end.
func (c *Client) Do(ctx context.Context, s jobs.Submission) (jobs.Job, error) {
	job, err := c.Submit(ctx, s)
	if err != nil || job.Status.Ended() {
		return job, err
	}
	return c.Wait(ctx, job.ID)
}

type named struct {
	ID string `json:"id"`
}

// Get reads a job as it is now.
func (c *Client) Get(ctx context.Context, id string) (jobs.Job, error) {
	return ask[jobs.Job](ctx, c, "get", named{id})
}

// Cancel ends a job and gives it. One that had already ended is given as it is.
func (c *Client) Cancel(ctx context.Context, id string) (jobs.Job, error) {
	return ask[jobs.Job](ctx, c, "cancel", named{id})
}

// Query describes a job that has not been submitted. Only Model is required.
type Query struct {
	Model    string         `json:"model"`
	Priority *priority.Tier `json:"priority,omitempty"`
	Tokens   uint32         `json:"tokens,omitempty"` // of input
	User     string         `json:"user,omitempty"`
	Plan     string         `json:"plan,omitempty"`
}

// ExpectedWait gives the wait that such a job would get now.
func (c *Client) ExpectedWait(ctx context.Context, q Query) (jobs.Wait, error) {
	return ask[jobs.Wait](ctx, c, "wait", q)
}

// ask repeats a request while Weir or NATS is away, which every verb allows.
func ask[A jobs.Job | jobs.Wait, Q jobs.Submission | named | Query](ctx context.Context, c *Client, verb string, question Q) (answer A, err error) {
	data, err := json.Marshal(question)
	if err != nil {
		return answer, fmt.Errorf("encode the %s request: %w", verb, err)
	}
	for start := time.Now(); ; {
		reply, err := c.request(ctx, verb, data)
		refusal, refused := errors.AsType[*jobs.Error](err)
		switch {
		case err == nil:
			err = json.Unmarshal(reply, &answer)
			return answer, err
		case errors.Is(err, nats.ErrMaxPayload):
			return answer, jobs.Errorf(jobs.CodeTooLarge, "the job is %d bytes and this NATS carries %d; send it to POST /v1/jobs", len(data), c.nc.MaxPayload())
		case errors.Is(err, nats.ErrConnectionClosed), refused && refusal.Code != jobs.CodeUnavailable:
			return answer, err
		}
		select {
		case <-time.After(askPause):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || time.Since(start) > patience {
			return answer, fmt.Errorf("%w; check that it runs on this NATS, and that the connection is tenant %s's: %w", ErrUnavailable, c.tenant, errors.Join(err, ctx.Err()))
		}
	}
}

func (c *Client) request(ctx context.Context, verb string, data []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := c.nc.RequestMsgWithContext(ctx, traced(ctx, jobs.APISubject(c.tenant, verb), data))
	if err != nil {
		return nil, err
	}
	// A failed job has an error too, but a refusal has no id.
	if gjson.GetBytes(reply.Data, "id").Exists() {
		return reply.Data, nil
	}
	var refusal struct{ Error *jobs.Error }
	if err := json.Unmarshal(reply.Data, &refusal); err != nil || refusal.Error == nil {
		return reply.Data, err
	}
	return nil, refusal.Error
}
