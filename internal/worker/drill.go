package worker

import "context"

// recordDrill tells telemetry of an attempt that is failed on purpose. The body is read only for its trace.
func (a *attempt) recordDrill(ctx context.Context) {
	if _, err := a.target(); err != nil {
		return
	}
	if a.ticket.Spec.Traced {
		body, _ := a.body(ctx) // without it the attempt is still counted
		a.watch.Trace = body.Trace
	}
	a.watch.Drill(a.worker.Telemetry)
}
