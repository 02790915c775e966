package telemetry

import (
	"context"

	"github.com/weir/weir/jobs"
)

// PartTrace starts the trace of a job that Weir makes of other work, such as a line of a batch. Such a
// job has no Arrival, so its own span is the root. It is nil unless the job is sampled.
func (t *Telemetry) PartTrace() *jobs.Trace {
	if t == nil || t.tracer == nil {
		return nil
	}
	_, span := t.tracer.Start(context.Background(), jobSpan) // never ended: it only asks the sampler
	if !span.IsRecording() {
		return nil
	}
	root := stored(span.SpanContext())
	root.Accept = root.Span
	return root
}

// AcceptPart counts such a job once it is stored.
func (t *Telemetry) AcceptPart(spec *jobs.Spec) {
	if t != nil {
		t.countAccepted(Job, spec)
	}
}
