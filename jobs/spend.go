package jobs

import (
	"bytes"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

const spendName = "spend"

// PutSpend replaces the leader's checkpoint of what quotas have spent, which grows with their number
// past the size of a message. A write that is cut short leaves the last one whole.
func (s *Store) PutSpend(ctx context.Context, checkpoint []byte) error {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	_, err := s.spend.Put(ctx, s.blobMeta(spendName), bytes.NewReader(checkpoint))
	return err
}

// Spend reads the last checkpoint, or gives nil when there is none.
func (s *Store) Spend(ctx context.Context) ([]byte, error) {
	checkpoint, err := getBlob(ctx, s.spend, spendName)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return checkpoint, err
}

func (s *Store) blobMeta(name string) jetstream.ObjectMeta {
	return jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(s.MaxInline())}}
}
