package front

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fleet"
)

// rollCall is how long the processes have to answer. No one knows how many there are.
const rollCall = 500 * time.Millisecond

// Configs says which config each process goes by. With NATS away it knows only of this one.
func (f *Front) Configs(ctx context.Context) []config.State {
	states := f.askConfigs(ctx)
	if states == nil {
		return []config.State{f.Config.State()}
	}
	slices.SortFunc(states, func(a, b config.State) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Process, b.Process))
	})
	return states
}

func (f *Front) askConfigs(ctx context.Context) (states []config.State) {
	ctx, cancel := context.WithTimeout(ctx, rollCall)
	defer cancel()
	answers, err := f.NATS.SubscribeSync(f.NATS.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only when the connection is closed
	if f.NATS.PublishRequest(fleet.ConfigSubject, answers.Subject, nil) != nil {
		return nil
	}
	for {
		msg, err := answers.NextMsgWithContext(ctx)
		if err != nil {
			return states
		}
		var state config.State
		if json.Unmarshal(msg.Data, &state) == nil {
			states = append(states, state)
		}
	}
}
