package httpapi

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/weir/weir/internal/intake"
	"github.com/weir/weir/jobs"
)

// listedModel is a route or model in the shape of OpenAI's list.
type listedModel struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func (a *api) describe(x exchange, name string) (listedModel, bool) {
	listed := listedModel{ID: name, Object: "model", OwnedBy: "weir"}
	if m, ok := a.Config.Get().Model(name); ok {
		listed.OwnedBy = m.Provider
	}
	_, ok := a.Config.Get().Route(name)
	return listed, ok && intake.Allows(x.tenant.Terms, name)
}

func (a *api) models(x exchange) *jobs.Error {
	list := struct {
		Object string        `json:"object"`
		Data   []listedModel `json:"data"`
	}{"list", []listedModel{}}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(a.Config.Get().Routes)), slices.Sorted(maps.Keys(a.Config.Get().Models))) {
		if listed, ok := a.describe(x, name); ok {
			list.Data = append(list.Data, listed)
		}
	}
	data, _ := json.Marshal(list) // holds only text
	return x.answer(data, nil)
}

func (a *api) model(x exchange) *jobs.Error {
	listed, ok := a.describe(x, x.r.PathValue("id"))
	if !ok {
		return intake.UnknownModel(listed.ID)
	}
	data, _ := json.Marshal(listed) // holds only text
	return x.answer(data, nil)
}
