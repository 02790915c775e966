package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errStop ends a scan early without failing it.
var errStop = errors.New("stop")

type scan struct {
	from   uint64
	filter string
	bodies bool
	follow bool // wait for new messages instead of ending at the last one
}

// scan visits a stream's messages in order.
func (s *Store) scan(ctx context.Context, stream jetstream.Stream, sc scan, visit func(*jetstream.MsgMetadata, jetstream.Msg) error) error {
	cfg := jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(sc.from, 1),
		HeadersOnly: !sc.bodies, InactiveThreshold: 30 * time.Second,
	}
	if sc.filter != "" {
		cfg.FilterSubjects = []string{sc.filter}
	}
	consumer, err := stream.OrderedConsumer(ctx, cfg)
	if err != nil {
		return fmt.Errorf("read %s: %w", stream.CachedInfo().Config.Name, err)
	}
	defer s.dropConsumer(ctx, stream, consumer)
	if !sc.follow && consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	window := jetstream.PullMessagesOpt(jetstream.PullMaxMessages(2000))
	if sc.bodies {
		window = jetstream.PullMaxMessagesWithBytesLimit(1000, int(max(2*s.nc.MaxPayload(), 4<<20)))
	}
	messages, err := consumer.Messages(window, jetstream.PullExpiry(10*time.Second), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	var patience []jetstream.NextOpt
	if !sc.follow {
		patience = append(patience, jetstream.NextMaxWait(time.Second))
	}
	var delivered uint64
	for {
		msg, err := messages.Next(patience...)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, nats.ErrTimeout) {
			// What was pending may have been deleted since.
			if info, err := consumer.Info(ctx); err != nil || (info.NumPending == 0 && info.Delivered.Consumer == delivered) {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		delivered = meta.Sequence.Consumer
		if err := visit(meta, msg); errors.Is(err, errStop) {
			return nil
		} else if err != nil || (!sc.follow && meta.NumPending == 0) {
			return err
		}
	}
}

// dropConsumer frees a consumer's place at once; left alone it would go after its inactive threshold.
func (s *Store) dropConsumer(ctx context.Context, stream jetstream.Stream, consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if info := consumer.CachedInfo(); info != nil && s.nc.IsConnected() {
		_ = stream.DeleteConsumer(ctx, info.Name)
	}
}
