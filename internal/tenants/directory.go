// Package tenants says who a key belongs to and which terms bind them.
package tenants

import (
	"crypto/sha256"

	"github.com/weir/weir/internal/config"
)

// Tenant is a tenant with its plan resolved. It is never changed once made.
type Tenant struct {
	Name  string
	Terms config.Plan
	Users *config.Users // nil when it has none
}

// Directory finds tenants. It is safe for concurrent use.
type Directory struct {
	keyless *Tenant
	byName  map[string]*Tenant
	byKey   map[[sha256.Size]byte]*Tenant
}

// New makes the directory of a config's tenants.
func New(cfg *config.Config) *Directory {
	d := &Directory{byName: map[string]*Tenant{}, byKey: map[[sha256.Size]byte]*Tenant{}}
	for name, written := range cfg.Tenants {
		t := &Tenant{Name: name, Terms: cfg.Terms(written), Users: written.Users}
		d.byName[name] = t
		if written.Key.IsSet() {
			d.byKey[sha256.Sum256([]byte(written.Key.Reveal()))] = t
		}
	}
	if cfg.Keyless {
		d.keyless = d.byName[config.DefaultTenant]
	}
	return d
}

// Named finds a tenant by name.
func (d *Directory) Named(name string) (*Tenant, bool) {
	t, ok := d.byName[name]
	return t, ok
}

// Holder finds the tenant that holds key. Only hashes are compared, so the time taken tells nothing
// of any key.
func (d *Directory) Holder(key string) (*Tenant, bool) {
	if d.keyless != nil {
		return d.keyless, true
	}
	t, ok := d.byKey[sha256.Sum256([]byte(key))]
	return t, ok
}
