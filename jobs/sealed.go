package jobs

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/weir/weir/internal/wire"
)

const (
	// sealedHeader holds a result's Trail. A result's headers reach whoever subscribes to it, so it is encrypted.
	sealedHeader = "Weir-Sealed"
	sealKey      = "seal"
)

// Trail is what operators alone are shown of an ended job. The numbers in its tags are part of the stored format.
type Trail struct {
	Route    string   `cbor:"1,keyasint"`
	Timeline Timeline `cbor:"2,keyasint,omitempty"`
}

// openSeal takes the cipher whose nonces are long enough to be drawn at random for any number of results.
func (s *Store) openSeal(ctx context.Context) (cipher.AEAD, error) {
	key, _, _, err := s.StateOrNew(ctx, sealKey, func() []byte { return random(chacha20poly1305.KeySize, 0) })
	if err != nil {
		return nil, fmt.Errorf("read the key to jobs' timelines: %w", err)
	}
	return chacha20poly1305.NewX(key)
}

func random(n, spare int) []byte {
	b := make([]byte, n, n+spare)
	_, _ = rand.Read(b) // never fails
	return b
}

func (s *Store) sealTrail(job *Job) []string {
	plain := encode(Trail{Route: job.route, Timeline: job.timeline}, 256)
	nonce := random(s.seal.NonceSize(), len(plain)+s.seal.Overhead())
	return []string{base64.RawStdEncoding.EncodeToString(s.seal.Seal(nonce, nonce, plain, nil))}
}

// Trail is empty for a result that has none.
func (s *Store) Trail(r Result) (t Trail) {
	sealed, err := base64.RawStdEncoding.DecodeString(r.sealed)
	if n := s.seal.NonceSize(); err == nil && len(sealed) > n {
		if plain, err := s.seal.Open(nil, sealed[:n], sealed[n:], nil); err == nil {
			_ = wire.Decode(plain, &t) // only Weir can have sealed it
		}
	}
	return t
}
