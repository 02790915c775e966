package front

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/tenants"
	"github.com/weir/weir/jobs"
)

// CreateTenant makes a tenant that starts with nothing, whoever had its name before, and gives its key.
func (f *Front) CreateTenant(ctx context.Context, settings config.Tenant) (string, *jobs.Error) {
	return f.Tenants.Create(ctx, settings, func() *jobs.Error {
		_, refusal := f.ask(ctx, &fleet.Request{Verb: fleet.Vacate, Tenant: settings.Name})
		return refusal
	})
}

// Refresh waits a moment for the leader to apply the changes to tenants made so far. It will in any case.
func (f *Front) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, _ = f.ask(ctx, &fleet.Request{Verb: fleet.Refresh})
}

func (f *Front) onTenantChange(c tenants.Change) {
	if c.Gone {
		f.quotas.Delete(c.Name)
		f.calls.forget(c.Name)
	}
}

// forget drops the answers kept for a tenant's idempotency keys.
func (s *calls) forget(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.keyed {
		if key.tenant == tenant {
			delete(s.keyed, key)
		}
	}
	s.kept = slices.DeleteFunc(s.kept, func(m *memo) bool {
		if m.key.tenant == tenant {
			s.bytes -= m.size
		}
		return m.key.tenant == tenant
	})
}

// QuotaReading is a tenant's quotas as they rode on the leader's last answer to new work.
type QuotaReading struct {
	At     time.Time
	Quotas []fleet.Quota
	// What that work will take, and Quotas does not count yet. Both are 0 if it was refused.
	Requests, Tokens float64
}

func (f *Front) noteQuotas(req *fleet.Request, reply *fleet.Reply) {
	if reply.Quotas == nil || req.Verb == fleet.Usage {
		return
	}
	reading := &QuotaReading{At: time.Now(), Quotas: reply.Quotas}
	if reply.Err == nil && !reply.Existing {
		reading.Requests, reading.Tokens = 1, float64(req.Record.Spec.Input)
	}
	f.quotas.Store(req.Tenant, reading)
}

// Quotas gives the last reading of a tenant's quotas, if there is one.
func (f *Front) Quotas(tenant string) (*QuotaReading, bool) {
	stored, _ := f.quotas.Load(tenant)
	reading, ok := stored.(*QuotaReading)
	return reading, ok
}
