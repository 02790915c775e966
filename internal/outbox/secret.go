package outbox

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/notify"
)

// Secret is the generated webhook secret of a tenant that has none configured.
type Secret struct {
	Secret string `json:"secret"`
	// The one that it replaced signs too, until the receiver has had time to change.
	Previous      string    `json:"previous,omitempty"`
	PreviousUntil jobs.Time `json:"previous_until,omitzero"`

	revision uint64
	made     bool // by this call
}

func secretKey(tenantID string) string {
	return "webhook-secret." + hex.EncodeToString([]byte(tenantID))
}

// GeneratedSecret reads a tenant's secret, and makes it if it is the first to ask.
func GeneratedSecret(ctx context.Context, store *jobs.Store, tenantID string) (Secret, error) {
	value, revision, made, err := store.StateOrNew(ctx, secretKey(tenantID), func() []byte {
		value, _ := json.Marshal(Secret{Secret: notify.NewSecret()}) // holds only text
		return value
	})
	s := Secret{revision: revision, made: made}
	if err == nil {
		err = json.Unmarshal(value, &s)
	}
	if s.PreviousUntil <= jobs.At(time.Now()) {
		s.Previous, s.PreviousUntil = "", 0
	}
	return s, err
}

// RotateSecret replaces a tenant's generated secret. The old one signs beside it for grace.
func RotateSecret(ctx context.Context, store *jobs.Store, tenantID string, grace time.Duration) (Secret, error) {
	for {
		old, err := GeneratedSecret(ctx, store, tenantID)
		if err != nil {
			return Secret{}, err
		}
		s := Secret{Secret: notify.NewSecret()}
		if grace > 0 {
			s.Previous, s.PreviousUntil = old.Secret, jobs.At(time.Now().Add(grace))
		}
		value, _ := json.Marshal(s) // holds only text
		if _, err := store.State().Update(ctx, secretKey(tenantID), value, old.revision); !errors.Is(err, jetstream.ErrKeyExists) {
			return s, err
		}
	}
}

func signingSecrets(ctx context.Context, store *jobs.Store, t Tenant, log *slog.Logger) (notify.Secrets, error) {
	if t.Secrets != "" {
		return notify.ParseSecrets(t.Secrets)
	}
	s, err := GeneratedSecret(ctx, store, t.ID)
	if err != nil {
		return notify.Secrets{}, err
	}
	if s.made {
		log.Info("made a webhook secret for a tenant that has none; weir webhooks secret shows it", "tenant", t.ID)
	}
	return notify.ParseSecrets(s.Secret + " " + s.Previous)
}
