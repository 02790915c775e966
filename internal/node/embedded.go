package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/weir/weir/internal/config"
)

// embedded is a NATS server inside the process, with its data directory to itself.
type embedded struct {
	*server.Server
	lock *flock.Flock
	seat string
}

func startEmbedded(cfg *config.Config, log *slog.Logger) (*embedded, error) {
	options := &server.Options{
		ServerName: "weir", JetStream: true, StoreDir: cfg.DataDir, SyncAlways: true,
		DontListen: true, NoSigs: true, DisableJetStreamBanner: true,
	}
	if cfg.NATS.Listen != "" {
		address, err := net.ResolveTCPAddr("tcp", cfg.NATS.Listen)
		if err != nil || !address.IP.IsLoopback() {
			return nil, errors.New("nats.listen takes a loopback address such as 127.0.0.1:4222, since the embedded server asks for no password; to serve other machines, run nats-server and set nats.url")
		}
		options.DontListen, options.Host, options.Port = false, address.IP.String(), address.Port
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create data_dir: %w", err)
	}
	// Whoever opens this directory next has the same seat, and the lock shows that this process is gone.
	e := &embedded{lock: flock.New(filepath.Join(cfg.DataDir, "lock")), seat: "embedded"}
	if locked, err := e.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock data_dir: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another Weir is using %s; stop it, or give this one another data_dir", strconv.Quote(cfg.DataDir))
	}
	var err error
	if e.Server, err = server.NewServer(options); err != nil {
		return nil, errors.Join(fmt.Errorf("start the embedded NATS: %w", err), e.lock.Close())
	}
	logger := &serverLog{log: log}
	e.SetLogger(logger, false, false)
	e.Start()
	for !e.ReadyForConnections(10*time.Millisecond) && logger.fatal.Load() == nil {
		continue
	}
	if fatal := logger.fatal.Load(); fatal != nil {
		e.close()
		return nil, fmt.Errorf("start the embedded NATS: %s", *fatal)
	}
	return e, nil
}

func (e *embedded) close() {
	e.Shutdown()
	e.WaitForShutdown()
	_ = e.lock.Close() // the lock also ends with the process
}

// serverLog passes on the server's warnings and errors, and keeps the one that stopped it.
type serverLog struct {
	log   *slog.Logger
	fatal atomic.Pointer[string]
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

// The server warns whenever it rebuilds an index after a kill, which loses nothing and reads as if it did.
func (l *serverLog) Warnf(format string, v ...any) { l.log.Debug("NATS: " + fmt.Sprintf(format, v...)) }

func (l *serverLog) Errorf(format string, v ...any) {
	l.log.Error("NATS: " + fmt.Sprintf(format, v...))
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
