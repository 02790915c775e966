package tenants

import (
	"github.com/weir/weir/internal/config"
)

// Reconfigure takes the tenants and plans of a new config. A tenant that it no longer lists is deleted.
func (d *Directory) Reconfigure(cfg *config.Config) {
	changes := d.load(cfg)
	d.tell(Change{General: true})
	for _, c := range changes {
		d.tell(c)
	}
}

// load gives only the changes that end or hold a tenant's work, since each of those costs the leader a walk through it.
func (d *Directory) load(cfg *config.Config) (changes []Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	former, keyless := d.byName, d.cfg == nil || d.keyless != nil
	d.cfg, d.keyless, d.byName, d.byKey = cfg, nil, map[string]*Tenant{}, map[hash]holder{}
	for name, written := range cfg.Tenants {
		t := &Tenant{Tenant: written, ID: name, Terms: cfg.Terms(written)}
		d.byName[name] = t
		if written.Key.IsSet() {
			d.byKey[hashOf(written.Key.Reveal())] = holder{tenant: t}
		}
	}
	if cfg.Keyless && keyless {
		d.keyless = d.byName[config.DefaultTenant]
	}
	for name, r := range d.records {
		if d.byName[name] == nil {
			d.enter(name, r)
		}
	}
	for name, was := range former {
		if is := d.byName[name]; is == nil || is.ID != was.ID || is.Fault != was.Fault {
			changes = append(changes, Change{Name: name, Gone: is == nil})
		}
	}
	return changes
}

// enter adds a stored tenant, under the config's plans.
func (d *Directory) enter(name string, r *record) {
	t := &Tenant{Tenant: r.Settings, ID: r.ID, Terms: d.cfg.Terms(r.Settings), record: r}
	if err := config.ValidateTenant(r.Settings, d.cfg); err != nil {
		t.Fault = err.Error()
	}
	for _, k := range r.Keys {
		t.hashes = append(t.hashes, hash(k.SHA256))
		d.byKey[hash(k.SHA256)] = holder{t, k.Until}
	}
	d.byName[name] = t
}
