package jobs

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/loop"
)

// replicatedBucket is an object store of which any replica may answer a read. One that is behind would
// call a body missing, and its job would be taken for one that has ended.
type replicatedBucket struct {
	jetstream.ObjectStore
	store *Store
	name  string
}

// GetBytes believes that an object is missing only when the stream's leader says so.
func (b replicatedBucket) GetBytes(ctx context.Context, name string, opts ...jetstream.GetObjectOpt) ([]byte, error) {
	for {
		data, missing := b.ObjectStore.GetBytes(ctx, name, opts...)
		if !errors.Is(missing, jetstream.ErrObjectNotFound) {
			return data, missing
		}
		msg, err := b.store.askLeader(ctx, "OBJ_"+b.name, query{LastFor: metaSubject(b.name, name)})
		if err != nil {
			return nil, err
		}
		var info jetstream.ObjectInfo
		if msg.Seq == 0 || json.Unmarshal(msg.Data, &info) != nil || info.Deleted {
			return nil, missing
		}
		if !loop.Pause(ctx, askPause) {
			return nil, ctx.Err()
		}
	}
}

func metaSubject(bucket, object string) string {
	return "$O." + bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(object))
}
