package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	producers = 64
	retryGap  = 200 * time.Millisecond
)

// submitter hands a job to Weir. It returns nil only on an acknowledgement.
type submitter func(*deployment, context.Context, priority.Tier, task) error

// publish submits with a plain JetStream publish.
func (d *deployment) publish(ctx context.Context, tier priority.Tier, t task) error {
	_, err := d.js.Publish(ctx, jobs.PublishSubject(tier, tenant), appendJob(nil, t.id, tier, t.request))
	return err
}

// post submits over HTTP.
func (d *deployment) post(ctx context.Context, tier priority.Tier, t task) error {
	_, err := d.request(ctx, http.MethodPost, d.address+"/v1/jobs", appendJob(nil, t.id, tier, t.request))
	return err
}

func appendJob(out []byte, id string, tier priority.Tier, request []byte) []byte {
	out = fmt.Appendf(out, `{"id":"%s","priority":"%s","request":`, id, tier)
	return append(append(out, request...), '}')
}

// request gives the body of a successful answer.
func (d *deployment) request(ctx context.Context, method, hostAndPath string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+hostAndPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return fetch(d.web, req)
}

func refusal(resp *http.Response, body []byte) error {
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %.300s", resp.Status, body)
	}
	return nil
}

// flood submits every task as fast as Weir acknowledges them.
func (d *deployment) flood(submit submitter, tier priority.Tier, tasks []task) error {
	group, ctx := errgroup.WithContext(d.ctx)
	group.SetLimit(producers)
	for _, t := range tasks {
		group.Go(func() error { return submit(d, ctx, tier, t) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("submit: %w", err)
	}
	return nil
}

// onSchedule calls do(i) at offsets[i] from now, whether or not earlier calls have returned.
func onSchedule(ctx context.Context, offsets []time.Duration, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i, offset := range offsets {
		if err := pause(ctx, offset-time.Since(began)); err != nil {
			group.Go(func() error { return err })
			break
		}
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// awaitResults waits for n jobs to have a result.
func (d *deployment) awaitResults(n int, limit time.Duration) error {
	return await(d.ctx, "the results", limit, func() error {
		stream, err := d.js.Stream(d.ctx, jobs.ResultsStream)
		if err != nil {
			return err
		}
		if ended := stream.CachedInfo().State.NumSubjects; ended < uint64(n) {
			return fmt.Errorf("%d of %d jobs have ended", ended, n)
		}
		return nil
	})
}

// storedResults reads every message in the results stream, by job id.
func (d *deployment) storedResults() (map[string][]gjson.Result, error) {
	results := map[string][]gjson.Result{}
	err := d.readResults(func(id string, _ time.Time, result gjson.Result) { results[id] = append(results[id], result) })
	return results, err
}

// readResults visits every message in the results stream.
func (d *deployment) readResults(visit func(id string, stored time.Time, result gjson.Result)) error {
	stream, err := d.js.Stream(d.ctx, jobs.ResultsStream)
	if err != nil {
		return err
	}
	consumer, err := stream.OrderedConsumer(d.ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for range stream.CachedInfo().State.Msgs {
		msg, err := messages.Next(jetstream.NextContext(d.ctx))
		if err != nil {
			return fmt.Errorf("read the results: %w", err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		_, id := jobs.SplitSubject(msg.Subject())
		visit(id, meta.Timestamp, gjson.ParseBytes(msg.Data()))
	}
	return nil
}

// audit sets the stored results against the jobs that were acknowledged.
type audit struct {
	completed int // with one result, and the right answer in it
	failed    int // with one result that says why there is no answer
	wrong     int // with one result that holds a wrong answer
	missing   int
	extra     int   // results beyond one a job, and results of no job
	example   error // the first job that did not complete
}

func auditResults(tasks []task, results map[string][]gjson.Result) audit {
	var a audit
	for _, stored := range results {
		a.extra += len(stored)
	}
	for _, t := range tasks {
		var err error
		switch stored := results[t.id]; {
		case len(stored) == 0:
			a.missing++
			err = fmt.Errorf("%s has no result", t.id)
		case len(stored) > 1:
			err = fmt.Errorf("%s has %d results", t.id, len(stored))
		case jobs.Status(stored[0].Get("status").Str) != jobs.Completed:
			a.failed++
			err = fmt.Errorf("%s did not complete: %.400s", t.id, stored[0].Raw)
		default:
			if err = t.check(stored[0].Get("response")); err != nil {
				a.wrong++
			} else {
				a.completed++
			}
		}
		if a.example == nil {
			a.example = err
		}
	}
	a.extra -= len(tasks) - a.missing
	return a
}
