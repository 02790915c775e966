package jobs

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Ended names a job that may have a result, at its place in a list.
type Ended struct {
	Tenant, ID string
	Place      uint64
}

// Newest visits the ended jobs of a tenant ("*" for all) with a status ("" for any), from the newest
// before a Place (0 for the end) backwards, until visit returns false. Those of an unanswered status
// come from their marks, so their results may be gone or say otherwise.
func (s *Store) Newest(ctx context.Context, tenant string, status Status, before uint64, visit func(Ended) bool) error {
	stream, filter := s.results, ResultSubject(tenant, "*")
	pick := func(seq uint64, msg jetstream.Msg) (Ended, bool) {
		r, err := resultOf(seq, msg.Subject(), msg.Headers(), nil)
		return Ended{r.Tenant, r.ID, seq}, err == nil && (status == "" || r.Status == status)
	}
	if status.Unanswered() {
		stream, filter = s.unanswered, unansweredSubject(tenant, "*", string(status))
		pick = func(seq uint64, msg jetstream.Msg) (Ended, bool) {
			tokens := strings.Split(strings.TrimPrefix(msg.Subject(), unansweredPrefix), ".")
			return Ended{tokens[0], tokens[1], seq}, true
		}
	}
	state, err := s.info(ctx, stream.CachedInfo().Config.Name)
	if err != nil {
		return err
	}
	if before == 0 || before > state.LastSeq {
		before = state.LastSeq + 1
	}
	// JetStream reads only forwards, so this reads stretches further and further back. They grow while
	// they are sparse, and one that turns out crowded is given up for a shorter.
	const least, crowded = 128, 1024
	for stretch, first := uint64(least), max(state.FirstSeq, 1); before > first; {
		from, read := before-min(stretch, before-first), 0
		var found []Ended
		err := s.scan(ctx, stream, scan{from: from, filter: filter}, func(meta *jetstream.MsgMetadata, msg jetstream.Msg) error {
			if meta.Sequence.Stream >= before {
				return errStop
			}
			if read++; read > crowded {
				return errStop
			}
			if e, ok := pick(meta.Sequence.Stream, msg); ok {
				found = append(found, e)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if read > crowded {
			stretch = max(least, (before-from)/8)
			continue
		}
		for _, e := range slices.Backward(found) {
			if !visit(e) {
				return nil
			}
		}
		if before = from; read < crowded/4 {
			stretch *= 4
		}
	}
	return nil
}
