package status

import "github.com/weir/weir/jobs"

// Pause is an operator's hold on a route or a tenant. One of the two is set.
type Pause struct {
	Route  string    `json:"route,omitempty"`
	Tenant string    `json:"tenant,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Since  jobs.Time `json:"since"`
	Until  jobs.Time `json:"until,omitzero"`
}

// Drill is a model that is being failed on purpose.
type Drill struct {
	Model string    `json:"model"`
	Since jobs.Time `json:"since"`
	Until jobs.Time `json:"until"`
}
