package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/notify"
)

// maxWebhookBytes is more than Weir sends: a larger response is left out of its job.
const maxWebhookBytes = 2 << 20

// Event is a webhook whose signature was good.
type Event struct {
	ID        string          `json:"-"`    // the same each time one event is sent
	Type      string          `json:"type"` // such as job.completed or quota.warning
	Timestamp time.Time       `json:"timestamp"`
	Data      json.RawMessage `json:"data"`
	Job       *jobs.Job       `json:"-"` // Data, for the types that start with "job."
}

// Verifier checks webhooks. It is safe for concurrent use.
type Verifier struct{ secrets notify.Secrets }

// NewVerifier takes the tenant's secret or, while it is being replaced, several.
func NewVerifier(secrets ...string) (*Verifier, error) {
	parsed, err := notify.ParseSecrets(strings.Join(secrets, " "))
	if err != nil {
		return nil, err
	}
	return &Verifier{secrets: parsed}, nil
}

// Verify reads a request's body, and gives its event if it was signed in the last five minutes.
func (v *Verifier) Verify(r *http.Request) (Event, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxWebhookBytes))
	if err == nil {
		err = v.secrets.Verify(r.Header, body)
	}
	event := Event{ID: r.Header.Get("Webhook-Id")}
	if err == nil {
		err = json.Unmarshal(body, &event)
	}
	if err == nil && strings.HasPrefix(event.Type, "job.") {
		err = json.Unmarshal(event.Data, &event.Job)
	}
	if err != nil {
		return Event{}, fmt.Errorf("not a webhook from Weir: %w", err)
	}
	return event, nil
}
