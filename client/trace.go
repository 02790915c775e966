package client

import (
	"context"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
)

// traced is a message that names the OpenTelemetry span in ctx, if there is one, so that Weir continues its trace.
func traced(ctx context.Context, subject string, data []byte) *nats.Msg {
	msg, fields := nats.NewMsg(subject), propagation.MapCarrier{}
	msg.Data = data
	propagation.TraceContext{}.Inject(ctx, fields)
	for name, value := range fields {
		msg.Header.Set(name, value)
	}
	return msg
}
