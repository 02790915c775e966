package jobs

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/priority"
)

// Published is a message that a producer published to an inbox, not yet checked.
type Published struct {
	Seq    uint64
	Tier   priority.Tier
	Tenant string
	At     time.Time
	MsgID  string // its Nats-Msg-Id, if any
	Data   []byte
}

// DefaultID is the job's id when it has none, or none that can be used.
func (p *Published) DefaultID() string {
	return ReservedPrefix + p.Tier.String() + "-" + strconv.FormatUint(p.Seq, 10)
}

// FollowInbox visits what a tier's inbox holds, then each new message, until ctx ends.
func (s *Store) FollowInbox(ctx context.Context, tier priority.Tier, visit func(Published)) error {
	return s.scan(ctx, s.inboxes[tier], scan{bodies: true, follow: true}, func(meta *jetstream.MsgMetadata, msg jetstream.Msg) error {
		_, tenant := SplitSubject(msg.Subject())
		visit(Published{
			Seq: meta.Sequence.Stream, Tier: tier, Tenant: tenant, At: meta.Timestamp,
			MsgID: msg.Headers().Get(jetstream.MsgIDHeader), Data: msg.Data(),
		})
		return nil
	})
}

// TrimInbox deletes a tier's messages up to and including seq.
func (s *Store) TrimInbox(ctx context.Context, tier priority.Tier, seq uint64) error {
	return purgeBefore(ctx, s.inboxes[tier], "", seq+1)
}
