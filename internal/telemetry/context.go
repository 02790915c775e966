package telemetry

import (
	"context"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/jobs"
)

// maxState is as much tracestate as the standard asks to be carried. It is stored with each job.
const maxState = 512

// Continue puts into ctx the trace that an HTTP or NATS header names, if it names one. NATS keeps the
// case of a header's name as the producer wrote it.
func Continue(ctx context.Context, header map[string][]string) context.Context {
	var parent, state string
	for name, values := range header {
		switch {
		case len(name) == len("traceparent") && strings.EqualFold(name, "traceparent") && len(values) == 1:
			parent = values[0]
		case len(name) == len("tracestate") && strings.EqualFold(name, "tracestate"):
			state = strings.Join(values, ",")
		}
	}
	if parent == "" {
		return ctx
	}
	if len(state) > maxState {
		state = ""
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": state})
}

// passOn gives a copy of header that names span, or header itself if there is no span.
func passOn(span trace.SpanContext, header http.Header) http.Header {
	if !span.IsValid() {
		return header
	}
	out := make(http.Header, len(header)+2)
	maps.Copy(out, header)
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), span), propagation.HeaderCarrier(out))
	return out
}

func stored(span trace.SpanContext) *jobs.Trace {
	if !span.IsValid() {
		return nil
	}
	return &jobs.Trace{ID: span.TraceID(), Span: span.SpanID(), Flags: byte(span.TraceFlags()), State: span.TraceState().String()}
}

func restored(t *jobs.Trace) trace.SpanContext {
	if t == nil {
		return trace.SpanContext{}
	}
	state, _ := trace.ParseTraceState(t.State) // it was read once already
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: t.ID, SpanID: t.Span, TraceFlags: trace.TraceFlags(t.Flags), TraceState: state, Remote: true})
}

// under gives the context for a new span of stored work, or nil if it is to have none. Whether work is
// sampled was settled when it arrived.
func (t *Telemetry) under(parent *jobs.Trace) context.Context {
	if t.tracer == nil || !parent.Sampled() {
		return nil
	}
	return trace.ContextWithSpanContext(context.Background(), restored(parent))
}

// ids are random, but for a job's own span. That is made last, under the id that its children were given.
type ids struct{}

type chosenIDs struct{}

func (ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	if chosen, ok := ctx.Value(chosenIDs{}).(*jobs.Trace); ok {
		return chosen.ID, chosen.Span
	}
	var id trace.TraceID
	binary.BigEndian.PutUint64(id[:8], nonZero())
	binary.BigEndian.PutUint64(id[8:], nonZero())
	return id, newSpanID()
}

func (ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	if chosen, ok := ctx.Value(chosenIDs{}).(*jobs.Trace); ok {
		return chosen.Span
	}
	return newSpanID()
}

func newSpanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], nonZero())
	return id
}

func nonZero() uint64 { return max(1, rand.Uint64()) }
