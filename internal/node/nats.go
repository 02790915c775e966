package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/jobs"
)

// startPatience is how long a process waits for a NATS that is starting beside it.
const startPatience = 30 * time.Second

// connect joins NATS, starting the embedded server if no URL is set. It returns the node's seat, if it has one.
func (n *Node) connect(ctx context.Context, cfg *config.Config, log *slog.Logger) (seat string, err error) {
	options := []nats.Option{
		nats.Name("weir"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.NoCallbacksAfterClientClose(),
		// What cannot be sent now is stale by the time it could be, and its sender has its own remedy.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("NATS is away", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reported an error", "error", err) }),
	}
	if !cfg.NATS.URL.IsSet() {
		server, err := startEmbedded(cfg, log)
		if err != nil {
			return "", err
		}
		n.onClose(server.close)
		// With the store full, not even a result could be written, so new jobs are refused well before.
		if room := config.Size(server.JetStreamConfig().MaxStore / 2); room < cfg.Queue.MaxBytes {
			log.Info("queue.max_bytes is lowered to fit the disk", "bytes", room)
			cfg.Queue.MaxBytes = room
		}
		cfg.Queue.MaxFileBytes = min(cfg.Queue.MaxFileBytes, config.Size(server.JetStreamConfig().MaxStore/4))
		seat, options = server.seat, append(options, nats.InProcessServer(server))
	}
	if cfg.NATS.Creds != "" {
		options = append(options, nats.UserCredentials(cfg.NATS.Creds))
	}
	if tls := cfg.NATS.TLS; tls.CA != "" {
		options = append(options, nats.RootCAs(tls.CA))
	}
	if tls := cfg.NATS.TLS; tls.Cert != "" {
		options = append(options, nats.ClientCert(tls.Cert, tls.Key))
	}
	err = persist(ctx, log, func() (again bool, err error) {
		n.nc, err = nats.Connect(cfg.NATS.URL.Reveal(), options...)
		return errors.Is(err, nats.ErrNoServers), err
	})
	if err != nil {
		return "", fmt.Errorf("connect to nats.url: %w", err)
	}
	n.onClose(func() {
		_ = n.nc.FlushTimeout(time.Second) // the last reports, if NATS is there to take them
		n.nc.Close()
	})
	return seat, nil
}

// openStore tries again while a cluster elects its leaders, or another process creates the same streams.
func openStore(ctx context.Context, nc *nats.Conn, shape jobs.Options, log *slog.Logger) (store *jobs.Store, err error) {
	err = persist(ctx, log, func() (again bool, err error) {
		store, err = jobs.Open(ctx, nc, shape)
		api, answered := errors.AsType[*jetstream.APIError](err)
		switch {
		case errors.Is(err, jobs.ErrUnusable):
			return false, err
		case answered:
			return api.Code == 503 || api.ErrorCode == jetstream.JSErrCodeStreamNameInUse, err
		}
		return true, err
	})
	return store, err
}

func persist(ctx context.Context, log *slog.Logger, try func() (again bool, err error)) error {
	for start, tries := time.Now(), 0; ; tries++ {
		again, err := try()
		if err == nil || !again || time.Since(start) > startPatience {
			return err
		}
		if tries == 0 {
			log.Warn("waiting for NATS", "error", err)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}
