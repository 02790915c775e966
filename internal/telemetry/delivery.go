package telemetry

import (
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/jobs"
)

type deliveryMetrics struct {
	tries  metric.Int64Counter
	series *memo[tryLabels, series]
}

type tryLabels struct {
	channel jobs.Channel
	outcome string
}

func (m *deliveryMetrics) start(t *Telemetry) {
	m.tries = t.counter("weir.deliveries", "{try}", "Tries at webhooks and e-mail, by outcome.")
	m.series = newMemo(func(l tryLabels) series {
		return seriesOf(attribute.String("channel", string(l.channel)), attribute.String("outcome", l.outcome))
	})
}

// Try is one try at a delivery.
type Try struct {
	// Header names the try's span to a webhook's receiver. It is nil for a job that is part of no trace.
	Header http.Header

	t    *Telemetry
	span trace.Span // nil unless it is recorded
}

// Deliver begins a try. One that is never ended leaves no record.
func (t *Telemetry) Deliver(d *jobs.Delivery) Try {
	if t == nil {
		return Try{}
	}
	ctx := t.under(d.Trace)
	if ctx == nil {
		return Try{t: t, Header: passOn(restored(d.Trace), nil)}
	}
	facts := []attribute.KeyValue{attribute.String("weir.id", d.Job), attribute.String("weir.delivery", d.ID), attribute.Int("weir.try", d.Tries+1)}
	if d.Channel == jobs.Webhook {
		facts = appendServer(facts, d.To)
	}
	_, span := t.tracer.Start(ctx, "weir "+string(d.Channel), trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(facts...))
	return Try{t: t, span: span, Header: passOn(span.SpanContext(), nil)}
}

// End takes the delivery as the try has left it.
func (try Try) End(d *jobs.Delivery) {
	if try.t == nil {
		return
	}
	outcome := string(d.State)
	if d.State == jobs.DeliveryPending {
		outcome = "will_retry"
	}
	m := &try.t.deliveries
	m.series.of(tryLabels{d.Channel, outcome}).count(m.tries, 1)
	if try.span != nil {
		if d.State != jobs.DeliveryDone {
			fail(try.span, outcome)
		}
		try.span.End()
	}
}
