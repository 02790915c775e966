package status

import (
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/jobs"
)

// Pause is an operator's hold on a route or a tenant. One of the two is set.
type Pause = control.Pause

// ConfigState is the config that the leader goes by.
type ConfigState = config.State

// Drill is a model that is being failed on purpose.
type Drill struct {
	Model string    `json:"model"`
	Since jobs.Time `json:"since"`
	Until jobs.Time `json:"until"`
}
