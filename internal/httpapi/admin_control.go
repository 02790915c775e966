package httpapi

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/jobs"
)

// The length of a drill.
const (
	DefaultDrill = config.Duration(time.Minute)
	maxDrill     = config.Duration(time.Hour)
)

// PauseOrder is the body of a request to pause or resume.
type PauseOrder struct {
	control.Target
	For    config.Duration `json:"for,omitempty"` // zero: until it is resumed
	Reason string          `json:"reason,omitempty"`
}

// DrillOrder is the body of a request for a drill.
type DrillOrder struct {
	Model string          `json:"model"`
	For   config.Duration `json:"for"`
	Force bool            `json:"force,omitempty"` // even if a route has no fallback
}

// ControlList is all the pauses, drills or configs.
type ControlList[T control.Pause | control.Report | config.State] struct {
	Object string `json:"object"`
	Data   []T    `json:"data"`
}

func (a *api) addControl(mux *http.ServeMux) {
	for pattern, handle := range map[string]func(exchange) *jobs.Error{
		"GET /admin/v1/config":               a.listConfigs,
		"GET /admin/v1/pauses":               a.listPauses,
		"POST /admin/v1/pause":               a.pause,
		"POST /admin/v1/resume":              a.unpause,
		"GET /admin/v1/drills":               a.listDrills,
		"POST /admin/v1/drills":              a.startDrill,
		"GET /admin/v1/drills/{model...}":    a.showDrill,
		"DELETE /admin/v1/drills/{model...}": a.stopDrill,
	} {
		mux.Handle(pattern, a.serveAdmin(handle))
	}
}

func showList[T control.Pause | control.Report | config.State](x exchange, items []T) *jobs.Error {
	data, _ := json.Marshal(ControlList[T]{"list", items}) // holds only text and finite numbers
	return x.answer(data, nil)
}

// controls is as of now in NATS or, with NATS away, as last known.
func (a *api) controls(x exchange) *control.Controls {
	_ = a.Tenants.Sync(x.r.Context())
	return a.Tenants.Controls()
}

func (a *api) listConfigs(x exchange) *jobs.Error { return showList(x, a.Configs(x.r.Context())) }
func (a *api) listPauses(x exchange) *jobs.Error {
	return showList(x, a.controls(x).Pauses(time.Now()))
}
func (a *api) listDrills(x exchange) *jobs.Error {
	return showList(x, a.controls(x).Reports(time.Now()))
}

func (x exchange) pauseOrder() (PauseOrder, *jobs.Error) {
	o, refusal := readAdmin[PauseOrder](x, nil)
	switch {
	case refusal != nil:
	case (o.Route == "") == (o.Tenant == ""):
		refusal = jobs.Errorf(jobs.CodeInvalidRequest, "name a route or a tenant, and not both")
	case o.For < 0 || o.For > maxSpan || len(o.Reason) > maxReason:
		refusal = jobs.Errorf(jobs.CodeInvalidRequest, "for must be from 0 to ten years, and reason at most %d bytes long", maxReason)
	}
	return o, refusal
}

func (a *api) pause(x exchange) *jobs.Error {
	o, refusal := x.pauseOrder()
	if refusal != nil {
		return refusal
	}
	if o.Tenant != "" {
		if _, refusal := a.Tenants.Find(x.r.Context(), o.Tenant); refusal != nil {
			return refusal
		}
	} else if _, ok := a.Config.Get().Route(o.Route); !ok {
		return jobs.Errorf(jobs.CodeNotFound, "there is no route or model %.80q; weir status shows them", o.Route)
	}
	now := time.Now()
	p := control.Pause{Target: o.Target, Reason: o.Reason, Since: jobs.At(now)}
	if o.For > 0 {
		p.Until = jobs.At(now.Add(time.Duration(o.For)))
	}
	if refusal := a.Tenants.Pause(x.r.Context(), p); refusal != nil {
		return refusal
	}
	a.Refresh(x.r.Context())
	return a.listPauses(x)
}

func (a *api) unpause(x exchange) *jobs.Error {
	o, refusal := x.pauseOrder()
	if refusal != nil {
		return refusal
	}
	if _, paused := a.controls(x).PauseOf(time.Now(), o.Target); !paused {
		return jobs.Errorf(jobs.CodeNotFound, "%.100q is not paused; weir pause lists what is, and weir tenants resume lifts a suspension", o.Target)
	}
	if refusal := a.Tenants.Unpause(x.r.Context(), o.Target); refusal != nil {
		return refusal
	}
	a.Refresh(x.r.Context())
	return a.listPauses(x)
}

func (a *api) startDrill(x exchange) *jobs.Error {
	defaults, _ := json.Marshal(DrillOrder{For: DefaultDrill}) // holds only a duration
	o, refusal := readAdmin[DrillOrder](x, defaults)
	if refusal != nil {
		return refusal
	}
	if o.Model == "" {
		return jobs.Errorf(jobs.CodeInvalidRequest, `name the model to fail, as in {"model": "gpt-4o"}`)
	}
	if o.For <= 0 || o.For > maxDrill {
		return jobs.Errorf(jobs.CodeInvalidRequest, "for must be over 0 and at most an hour")
	}
	cfg, controls := a.Config.Get(), a.controls(x)
	if r, ok := cfg.Routes[o.Model]; ok {
		return jobs.Errorf(jobs.CodeInvalidRequest, "%s is a route; name one of its models: %s", r.Name, strings.Join(r.Reach(), ", "))
	}
	if _, ok := cfg.Model(o.Model); !ok {
		return jobs.Errorf(jobs.CodeNotFound, "there is no model %.80q; weir status shows them", o.Model)
	}
	now := time.Now()
	if controls.Drills[o.Model].Runs(now) {
		return jobs.Errorf(jobs.CodeConflict, "a drill of %s is running; wait for its end, or stop it with --stop", o.Model)
	}
	d := control.Drill{ID: ulid.Make().String(), Model: o.Model, Started: jobs.At(now), Ends: jobs.At(now.Add(time.Duration(o.For)))}
	if d.Routes, d.Warnings = controls.Reach(now, cfg, o.Model); d.Warnings != nil && !o.Force {
		return jobs.Errorf(jobs.CodeConflict, "%s: live calls would fail and jobs would wait; add a model to the route, or go ahead with --force", strings.Join(d.Warnings, "; "))
	}
	return a.storeDrill(x, http.StatusCreated, d)
}

func (a *api) findDrill(x exchange) (control.Drill, *jobs.Error) {
	model := x.r.PathValue("model")
	d, ok := a.controls(x).Drills[model]
	if !ok {
		return d, jobs.Errorf(jobs.CodeNotFound, "%.80q has had no drill in the last week; weir drill lists those that have", model)
	}
	return d, nil
}

func (a *api) showDrill(x exchange) *jobs.Error {
	d, refusal := a.findDrill(x)
	if refusal != nil {
		return refusal
	}
	return a.report(x, http.StatusOK, d)
}

func (a *api) stopDrill(x exchange) *jobs.Error {
	d, refusal := a.findDrill(x)
	if refusal != nil {
		return refusal
	}
	now := time.Now()
	if !d.Runs(now) {
		return a.report(x, http.StatusOK, d)
	}
	d.Ends, d.Stopped = jobs.At(now), true
	return a.storeDrill(x, http.StatusOK, d)
}

func (a *api) storeDrill(x exchange, status int, d control.Drill) *jobs.Error {
	if refusal := a.Tenants.SetDrill(x.r.Context(), d); refusal != nil {
		return refusal
	}
	a.Refresh(x.r.Context())
	return a.report(x, status, d)
}

func (a *api) report(x exchange, status int, d control.Drill) *jobs.Error {
	data, _ := json.Marshal(a.Tenants.Controls().Report(time.Now(), d)) // holds only text and finite numbers
	writeJSON(x.w, status, data)
	return nil
}
