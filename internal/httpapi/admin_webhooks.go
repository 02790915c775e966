package httpapi

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/internal/outbox"
	"github.com/weir/weir/jobs"
)

const maxFailedPage = 1000

// Replayed answers a request to send a dead letter again.
type Replayed struct {
	ID    string             `json:"id"`
	State jobs.DeliveryState `json:"state"`
}

func (a *api) listFailed(x exchange) *jobs.Error {
	query := x.r.URL.Query()
	limit, badLimit := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	after, badAfter := strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 10, 63)
	if badLimit != nil || badAfter != nil || limit < 1 || limit > maxFailedPage {
		return jobs.Errorf(jobs.CodeInvalidRequest, "limit must be a number from 1 to %d, and after the next of an earlier page", maxFailedPage)
	}
	page, err := outbox.ListFailed(x.r.Context(), a.Store, query.Get("tenant"), after, limit)
	if err != nil {
		return outboxAway(err)
	}
	return show(x, http.StatusOK, page)
}

func (a *api) replay(x exchange) *jobs.Error {
	id := x.r.PathValue("id")
	found, err := outbox.Replay(x.r.Context(), a.Store, id)
	if err != nil {
		return outboxAway(err)
	}
	if !found {
		return jobs.Errorf(jobs.CodeNotFound, "no notification %.80q has been given up; weir webhooks list shows those that have", id)
	}
	return show(x, http.StatusAccepted, Replayed{id, jobs.DeliveryPending})
}

func (a *api) showWebhookSecret(x exchange) *jobs.Error {
	return x.showSecret(func() (outbox.Secret, error) { return outbox.GeneratedSecret(x.r.Context(), a.Store, x.tenant.ID) })
}

func (a *api) rotateWebhookSecret(x exchange) *jobs.Error {
	grace, refusal := x.grace()
	if refusal != nil {
		return refusal
	}
	return x.showSecret(func() (outbox.Secret, error) { return outbox.RotateSecret(x.r.Context(), a.Store, x.tenant.ID, grace) })
}

func (x exchange) showSecret(get func() (outbox.Secret, error)) *jobs.Error {
	if x.tenant.HasWebhookSecret {
		return jobs.Errorf(jobs.CodeConflict, "tenant %s signs with the secret in the config file; read it or change it there", x.tenant.Name)
	}
	secret, err := get()
	if err != nil {
		return outboxAway(err)
	}
	return show(x, http.StatusOK, secret)
}

// grace reads a Rotation.
func (x exchange) grace() (time.Duration, *jobs.Error) {
	rotation, refusal := readAdmin[Rotation](x, nil)
	if refusal == nil && (rotation.Grace < 0 || rotation.Grace > maxSpan) {
		refusal = jobs.Errorf(jobs.CodeInvalidRequest, "grace must be from 0 to ten years, such as 1h")
	}
	return time.Duration(rotation.Grace), refusal
}

func outboxAway(err error) *jobs.Error {
	return jobs.Errorf(jobs.CodeUnavailable, "NATS did not answer (%v); try again", err)
}
