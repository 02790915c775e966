package worker

import (
	"fmt"

	"github.com/weir/weir/degrade"
	"github.com/weir/weir/internal/intake"
)

// trim makes the request that the ticket's reservation is for.
func (a *attempt) trim(request []byte) ([]byte, error) {
	spec := &a.ticket.Spec
	trimmed, measure := intake.Trim(a.worker.Config.Get(), spec, request)
	if measure == nil {
		return nil, fmt.Errorf("this worker's config has another feature step for route %q; give every process the same config", spec.Route)
	}
	return trimmed, nil
}

func (a *attempt) label() degrade.Label {
	return degrade.Label{Steps: a.ticket.Steps, Model: a.ticket.Model}
}

// labelled makes a whole answer say so if it is degraded.
func (a *attempt) labelled(body []byte) []byte {
	if a.ticket.Steps == degrade.None || len(body) == 0 {
		return body
	}
	return a.label().Body(body)
}

// labelFirst is labelled for a stream.
func (a *attempt) labelFirst(emit func([]byte) error) func([]byte) error {
	if a.ticket.Steps == degrade.None {
		return emit
	}
	done := false
	return func(events []byte) error {
		if !done {
			events, done = a.label().Events(events)
		}
		return emit(events)
	}
}
