package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// apiJobCallers submit by request and reply.
func apiJobCallers(d *deployment, x exchange) (func() caller, error) {
	return natsJobCallers(d, x, func(ctx context.Context, job []byte) error { return d.submitOnAPI(ctx, tenant, job) })
}

func (d *deployment) submitOnAPI(ctx context.Context, tenant string, job []byte) error {
	reply, err := d.js.Conn().RequestWithContext(ctx, jobs.APISubject(tenant, "submit"), job)
	if err == nil && !gjson.GetBytes(reply.Data, "id").Exists() {
		return fmt.Errorf("refused: %.300s", reply.Data)
	}
	return err
}

// publishedJobCallers submit with a plain JetStream publish.
func publishedJobCallers(d *deployment, x exchange) (func() caller, error) {
	subject := jobs.PublishSubject(priority.Standard, tenant)
	return natsJobCallers(d, x, func(ctx context.Context, job []byte) error {
		_, err := d.js.Publish(ctx, subject, job)
		return err
	})
}

// natsJobCallers share one connection and one subscription to the results, as one producer's goroutines would.
func natsJobCallers(d *deployment, x exchange, submit func(context.Context, []byte) error) (func() caller, error) {
	var serial atomic.Int64
	var waiting sync.Map // a channel for each id
	_, err := d.js.Conn().Subscribe(jobs.ResultSubject(tenant, "*"), func(msg *nats.Msg) {
		_, id := jobs.SplitSubject(msg.Subject)
		if ended, ok := waiting.LoadAndDelete(id); ok {
			ended.(chan []byte) <- msg.Data
		}
	})
	return func() caller {
		var job []byte
		return natsCaller{d.ctx, func(ctx context.Context) error {
			id, ended := strconv.FormatInt(serial.Add(1), 10), make(chan []byte, 1)
			waiting.Store(id, ended)
			job = appendJob(job[:0], id, priority.Standard, x.request)
			if err := submit(ctx, job); err != nil {
				return err
			}
			select {
			case result := <-ended:
				return x.checkJob(result)
			case <-ctx.Done():
				return fmt.Errorf("no result for job %s: %w", id, ctx.Err())
			}
		}}
	}, err
}

// storeOnlyCallers publish to a stream that nothing reads: the ceiling for published jobs.
func storeOnlyCallers(ctx context.Context, js jetstream.JetStream, x exchange) (func() caller, error) {
	const name = "alone"
	_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name})
	return func() caller {
		return natsCaller{ctx, func(ctx context.Context) error {
			_, err := js.Publish(ctx, name, x.request)
			return err
		}}
	}, err
}

// natsCaller is a caller with no connection of its own.
type natsCaller struct {
	ctx context.Context
	do  func(context.Context) error
}

func (c natsCaller) call() error {
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	return c.do(ctx)
}

func (natsCaller) close() {}
