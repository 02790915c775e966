package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/jobs"
)

// onEvent passes a tenant's event, which comes in the shape of a webhook's body, on to its webhook.
// From here on it is as durable as a job's notification.
func (o *Outbox) onEvent(msg *nats.Msg) {
	name, kind := jobs.SplitSubject(msg.Subject)
	if err := o.enqueue(o.life, name, kind, msg.Data); err != nil && !errors.Is(err, ErrNoTenant) {
		o.Log.Warn("an event will not reach its webhook", "tenant", name, "type", kind, "error", err)
	}
}

func (o *Outbox) enqueue(ctx context.Context, name, kind string, event []byte) error {
	tenant, err := o.Tenant(ctx, name)
	if err != nil || tenant.Webhook == "" {
		return err
	}
	data := []byte(gjson.GetBytes(event, "data").Raw)
	if len(data) > o.Store.MaxInline() || !json.Valid(data) || !utf8.ValidString(kind) {
		return errors.New("its type is not text, or its data is missing or too large")
	}
	return put(ctx, o.Store, jobs.Delivery{
		ID: "evt_" + ulid.Make().String(), Tenant: name, Channel: jobs.Webhook, To: tenant.Webhook,
		Type: kind, At: jobs.At(time.Now()), State: jobs.DeliveryPending, Data: data,
	})
}
