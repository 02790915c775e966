package jobs

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// replicatedBucket is an object store of which any replica may answer a read. One that is behind would
// call a body missing, and its job would be taken for one that has ended.
type replicatedBucket struct {
	jetstream.ObjectStore
	name   string
	leader jetstream.Stream
}

func (s *Store) replicated(ctx context.Context, bucket jetstream.ObjectStore, name string) (jetstream.ObjectStore, error) {
	stream, err := s.js.Stream(ctx, "OBJ_"+name)
	if err != nil {
		return nil, err
	}
	stream.CachedInfo().Config.AllowDirect = false
	return replicatedBucket{bucket, name, stream}, nil
}

// GetBytes believes that an object is missing only when the stream's leader says so.
func (b replicatedBucket) GetBytes(ctx context.Context, name string, opts ...jetstream.GetObjectOpt) ([]byte, error) {
	for {
		data, missing := b.ObjectStore.GetBytes(ctx, name, opts...)
		if !errors.Is(missing, jetstream.ErrObjectNotFound) {
			return data, missing
		}
		msg, err := b.leader.GetLastMsgForSubject(ctx, metaSubject(b.name, name))
		var info jetstream.ObjectInfo
		if err == nil {
			err = json.Unmarshal(msg.Data, &info)
		}
		if errors.Is(err, jetstream.ErrMsgNotFound) || info.Deleted {
			return nil, missing
		} else if err != nil {
			return nil, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func metaSubject(bucket, object string) string {
	return "$O." + bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(object))
}
