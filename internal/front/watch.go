package front

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/providers"
)

// watch is one reader of a job's events. Its place in the output is an attempt and a byte offset.
type watch struct {
	front  *Front
	emit   func(sse []byte) error
	ticket fleet.TicketID
	offset int
}

// Watch emits a job as server-sent events until it has ended: a `job` event whenever it changes, and
// for a streamed request the provider's events, from lastEventID on. A `restart` event voids the output
// so far. An error is returned only if nothing was emitted.
func (f *Front) Watch(ctx context.Context, tenant, id, lastEventID string, emit func(sse []byte) error) *jobs.Error {
	w := watch{front: f, emit: emit}
	if lastEventID != "" {
		if _, err := fmt.Sscanf(lastEventID, "%d.%d.%d", &w.ticket.Epoch, &w.ticket.N, &w.offset); err != nil {
			return jobs.Errorf(jobs.CodeInvalidRequest, "Last-Event-ID %.60q is not an id that this stream sent", lastEventID)
		}
	}
	if !jobs.ValidID(id) {
		return notFound(id)
	}
	poke := make(chan struct{}, 1)
	events, err := fleet.Subscribe(f.NATS, jobs.EventSubject(tenant, id), "", func(*nats.Msg) {
		select {
		case poke <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return f.storeError(ctx, err)
	}
	defer events.Close()
	var shown []byte
	for {
		view, refusal := f.look(ctx, tenant, id)
		if refusal != nil && shown == nil {
			return refusal
		}
		if refusal != nil || !w.show(ctx, view, shown) {
			return nil // the reader connects again
		}
		shown = view.JSON
		select {
		case <-poke:
		case <-time.After(fleet.CheckIn):
		case <-f.draining:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// show reports whether there is more to come.
func (w *watch) show(ctx context.Context, view View, shown []byte) bool {
	event := keepAlive
	if !bytes.Equal(view.JSON, shown) {
		event = "event: job\ndata: " + string(view.JSON) + "\n\n"
	}
	state := view.State
	if w.emit([]byte(event)) != nil || state == nil {
		return false
	}
	return state.Worker == "" || !providers.Features(state.Spec.Needs).Has(providers.Stream) || w.follow(ctx, state) == nil
}

// keepAlive has no blank line after it, which some SDKs would take for an empty event.
const keepAlive = ": ping\n"

// follow relays one attempt's output until it ends or its worker stops answering.
func (w *watch) follow(ctx context.Context, state *fleet.State) error {
	if w.ticket != state.Ticket {
		if w.offset > 0 {
			if err := w.emit([]byte("event: restart\ndata: {}\n\n")); err != nil {
				return err
			}
		}
		w.ticket, w.offset = state.Ticket, 0
	}
	var held []byte
	for {
		slice := w.read(ctx, state.Worker, w.offset+len(held))
		if slice == nil {
			return nil
		}
		held = append(held, slice.Data...)
		var out []byte
		for {
			event, rest, whole := bytes.Cut(held, []byte("\n\n"))
			if !whole {
				break
			}
			held, w.offset = rest, w.offset+len(held)-len(rest)
			out = fmt.Appendf(out, "id: %d.%d.%d\n%s\n\n", w.ticket.Epoch, w.ticket.N, w.offset, event)
		}
		if out == nil {
			out = []byte(keepAlive)
		}
		if err := w.emit(out); err != nil || slice.End {
			return err
		}
	}
}

func (w *watch) read(ctx context.Context, worker string, offset int) *fleet.Slice {
	select {
	case <-w.front.draining:
		return nil
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	slice, err := fleet.Ask[fleet.Slice](ctx, w.front.NATS, fleet.ReadSubject(worker), &fleet.Read{Ticket: w.ticket, Offset: offset})
	if err != nil || slice.Gone {
		return nil
	}
	return slice
}
