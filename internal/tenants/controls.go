package tenants

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/jobs"
)

// Pauses and drills share the tenants' bucket, since they too must reach every process and outlast any.
const (
	routePausePrefix  = "v1.pause.route."
	tenantPausePrefix = "v1.pause.tenant."
	drillPrefix       = "v1.drill."
	tallyPrefix       = "v1.tally."

	// reportLife is how long a drill is kept after its end.
	reportLife = 7 * 24 * time.Hour
)

// Controls gives the pauses and drills that are stored. A change gives another pointer.
func (d *Directory) Controls() *control.Controls { return d.controls.Load() }

// keyOf holds a name as text, whatever its characters.
func keyOf(prefix, name string) string {
	return prefix + base64.RawURLEncoding.EncodeToString([]byte(name))
}

func pauseKey(t control.Target) string {
	if t.Route != "" {
		return keyOf(routePausePrefix, t.Route)
	}
	return keyOf(tenantPausePrefix, t.Tenant)
}

// Pause stores p in place of any earlier pause of its target.
func (d *Directory) Pause(ctx context.Context, p control.Pause) *jobs.Error {
	return put(ctx, d, pauseKey(p.Target), p, p.Until)
}

// Unpause ends a target's pause.
func (d *Directory) Unpause(ctx context.Context, t control.Target) *jobs.Error {
	return d.settle(ctx, d.bucket.Delete(ctx, pauseKey(t)))
}

// SetDrill stores a drill in place of its model's last.
func (d *Directory) SetDrill(ctx context.Context, drill control.Drill) *jobs.Error {
	return put(ctx, d, keyOf(drillPrefix, drill.Model), drill, jobs.At(drill.Ends.Time().Add(reportLife)))
}

// SetTally stores the count of a model's drill.
func (d *Directory) SetTally(ctx context.Context, model string, t control.Tally) *jobs.Error {
	return put(ctx, d, keyOf(tallyPrefix, model), t, jobs.At(time.Now().Add(reportLife)))
}

// put stores a value, which is deleted soon after until unless that is zero.
func put[T stored](ctx context.Context, d *Directory, key string, value T, until jobs.Time) *jobs.Error {
	data, _ := json.Marshal(value) // holds only text and finite numbers
	var expiry []jetstream.PublishOpt
	if until != 0 {
		expiry = append(expiry, jetstream.WithMsgTTL(max(0, time.Until(until.Time()))+time.Minute))
	}
	// The bucket's own Put cannot give an entry a life.
	_, err := d.js.Publish(ctx, "$KV."+bucketName+"."+key, data, expiry...)
	return d.settle(ctx, err)
}

// applyNamed takes in an entry whose key is from keyOf.
func (d *Directory) applyNamed(entry jetstream.KeyValueEntry) error {
	key := entry.Key()
	cut := strings.LastIndexByte(key, '.') + 1
	text, err := base64.RawURLEncoding.DecodeString(key[cut:])
	if err != nil {
		return errUnknownFormat
	}
	name, next := string(text), *d.Controls()
	switch key[:cut] {
	case suspensionPrefix:
		return d.applySuspension(name, entry)
	case routePausePrefix:
		next.Paused, err = with(next.Paused, control.Target{Route: name}, entry)
	case tenantPausePrefix:
		next.Paused, err = with(next.Paused, control.Target{Tenant: name}, entry)
	case drillPrefix:
		next.Drills, err = with(next.Drills, name, entry)
	case tallyPrefix:
		next.Tallies, err = with(next.Tallies, name, entry)
	default:
		err = errUnknownFormat
	}
	if err == nil {
		d.controls.Store(&next)
		d.tell(Change{General: true})
	}
	return err
}

// with gives a copy of m that has the entry's value, or its deletion.
func with[K comparable, T stored](m map[K]T, key K, entry jetstream.KeyValueEntry) (map[K]T, error) {
	value, err := decode[T](entry)
	next := make(map[K]T, len(m)+1)
	maps.Copy(next, m)
	if delete(next, key); value != nil {
		next[key] = *value
	}
	return next, err
}
