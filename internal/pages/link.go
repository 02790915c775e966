// Package pages shows a job to an end user, at a signed link: its place in line, and then its answer.
package pages

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/jobs"
)

// Pattern is where the handler belongs in a mux.
const Pattern = "GET /wait/{tenant}/{id}/{token}"

// A token is a version, the job's creation, the link's expiry and a MAC over them, the tenant and the id.
const (
	tokenVersion = 1
	claimBytes   = 1 + 8 + 8
	macBytes     = 16

	keyName = "link-key"
)

// Links makes and checks the links of a fleet.
type Links struct {
	base string
	life time.Duration
	key  []byte
}

// OpenLinks reads the fleet's key, which the first process makes. Links start with publicURL, and work
// until life after their job's deadline.
func OpenLinks(ctx context.Context, store *jobs.Store, publicURL string, life time.Duration) (*Links, error) {
	key, _, _, err := store.StateOrNew(ctx, keyName, func() []byte { return []byte(rand.Text() + rand.Text()) })
	if err != nil {
		return nil, fmt.Errorf("read the key that signs links: %w", err)
	}
	return &Links{base: strings.TrimRight(publicURL, "/"), life: life, key: key}, nil
}

// URL is a jobs.Linker. A job has one link all its life.
func (l *Links) URL(tenant, id string, created, deadline jobs.Time) string {
	claims := append(make([]byte, 0, claimBytes+macBytes), tokenVersion)
	claims = binary.BigEndian.AppendUint64(claims, uint64(created))
	claims = binary.BigEndian.AppendUint64(claims, uint64(deadline)+uint64(l.life.Milliseconds()))
	token := append(claims, l.mac(tenant, id, claims)...)
	return l.base + "/wait/" + tenant + "/" + id + "/" + base64.RawURLEncoding.EncodeToString(token)
}

func (l *Links) mac(tenant, id string, claims []byte) []byte {
	h := hmac.New(sha256.New, l.key)
	h.Write(claims)
	h.Write([]byte(tenant + "." + id))
	return h.Sum(nil)[:macBytes]
}

// read gives what a genuine token says. The creation time tells the job from a later one with its id.
func (l *Links) read(tenant, id, token string) (created, expires jobs.Time, genuine bool) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != claimBytes+macBytes || raw[0] != tokenVersion || !hmac.Equal(raw[claimBytes:], l.mac(tenant, id, raw[:claimBytes])) {
		return 0, 0, false
	}
	return jobs.Time(binary.BigEndian.Uint64(raw[1:])), jobs.Time(binary.BigEndian.Uint64(raw[9:])), true
}
