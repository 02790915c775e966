package jobs

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Attempts is what a new leader must know of a job's attempts that did not end it.
type Attempts struct {
	Seq       uint64   `cbor:"1,keyasint"` // of the job, in the queue
	Used      int      `cbor:"2,keyasint"`
	Lost      int      `cbor:"3,keyasint"` // with their workers
	NotBefore Time     `cbor:"4,keyasint"`
	Timeline  Timeline `cbor:"5,keyasint,omitempty"`
}

func attemptsSubject(seq uint64) string { return attemptsPrefix + strconv.FormatUint(seq, 10) }

// Journal stores each job's attempts. The newest entry for a job is the one that holds.
func (s *Store) Journal(ctx context.Context, entries []Attempts) error {
	msgs := make([]*nats.Msg, len(entries))
	for i, a := range entries {
		msgs[i] = &nats.Msg{Subject: attemptsSubject(a.Seq), Header: nats.Header{recordHeader: encodeHeader(a)}}
	}
	return errors.Join(s.commit(ctx, msgs)...)
}

// ScanJournal visits the journal's entries, oldest first. It may hold some of jobs that have ended.
func (s *Store) ScanJournal(ctx context.Context, visit func(Attempts)) error {
	return s.scan(ctx, s.attempts, scan{}, func(_ *jetstream.MsgMetadata, msg jetstream.Msg) error {
		if a, err := decodeHeader[Attempts](msg.Headers().Get(recordHeader)); err == nil { // else it is not Weir's
			visit(a)
		}
		return nil
	})
}

// ForgetAttempts deletes the journal of the job stored at seq.
func (s *Store) ForgetAttempts(ctx context.Context, seq uint64) error {
	return s.attempts.Purge(ctx, jetstream.WithPurgeSubject(attemptsSubject(seq)))
}
