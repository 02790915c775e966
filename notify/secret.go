package notify

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	secretPrefix   = "whsec_"
	minSecretBytes = 16
)

// Secrets sign and verify webhooks. There are several while one is being replaced.
type Secrets struct{ keys []*standardwebhooks.Webhook }

// NewSecret makes a random secret, in the form that ParseSecrets reads.
func NewSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// ParseSecrets reads one secret, or several with spaces or commas between. Its error shows none of them.
func ParseSecrets(text string) (Secrets, error) {
	const remedy = `make one with: echo "whsec_$(openssl rand -base64 32)"`
	var s Secrets
	for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(field, secretPrefix))
		if err != nil || len(raw) < minSecretBytes {
			return Secrets{}, fmt.Errorf("a webhook secret is %s and then at least %d bytes in base64; %s", secretPrefix, minSecretBytes, remedy)
		}
		key, err := standardwebhooks.NewWebhookRaw(raw)
		if err != nil {
			return Secrets{}, err
		}
		s.keys = append(s.keys, key)
	}
	if s.keys == nil {
		return s, errors.New("there is no webhook secret; " + remedy)
	}
	return s, nil
}

// Sign sets the three headers of a webhook, with a signature for each secret.
func (s Secrets) Sign(header http.Header, id string, now time.Time, body []byte) error {
	signatures := make([]string, len(s.keys))
	for i, key := range s.keys {
		var err error
		if signatures[i], err = key.Sign(id, now, body); err != nil {
			return err
		}
	}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}

// Verify accepts a webhook that any of the secrets signed within five minutes of now.
func (s Secrets) Verify(header http.Header, body []byte) error {
	err := standardwebhooks.ErrEmptySecret
	for _, key := range s.keys {
		if err = key.Verify(body, header); err == nil {
			break
		}
	}
	return err
}
