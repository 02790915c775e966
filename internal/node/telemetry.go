package node

import (
	"context"

	"github.com/weir/weir/internal/telemetry"
)

// startTelemetry goes first, so that it closes last and sends the spans of the drain.
func (n *Node) startTelemetry(ctx context.Context, opt Options) (err error) {
	service := "weir"
	switch {
	case !opt.Work:
		service = "weir-dispatcher"
	case !opt.Dispatch:
		service = "weir-worker"
	}
	if n.telemetry, err = telemetry.Start(ctx, telemetry.Options{Service: service, Log: opt.Log, Export: opt.Export, AnyModel: opt.Config.AnyModel}); err == nil {
		n.onClose(n.telemetry.Close)
	}
	return err
}
