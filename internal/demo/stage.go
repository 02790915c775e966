package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/internal/node"
)

// closeWait bounds the wait for calls in flight when the demo is interrupted.
const closeWait = 3 * time.Second

// withWeir runs a Weir on the given YAML while play does, and then deletes its data.
func withWeir(ctx context.Context, yaml string, lookup func(string) (string, bool), play func(http.Handler) error) error {
	cfg, err := config.Parse("demo", []byte(yaml), config.RoleServer, lookup)
	if err != nil {
		return err
	}
	if cfg.DataDir, err = os.MkdirTemp("", "weir-demo-"); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer os.RemoveAll(cfg.DataDir)
	n, err := node.Start(ctx, node.Options{Config: cfg, Dispatch: true, Work: true})
	if err != nil {
		return err
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWait)
		defer cancel()
		n.Close(closing)
	}()
	// On a slow disk the first leader can take longer than a caller waits for one.
	for began := time.Now(); n.Ready() != nil; {
		if time.Since(began) > time.Minute || !loop.Pause(ctx, 10*time.Millisecond) {
			return fmt.Errorf("the demo's Weir did not become ready: %w", n.Ready())
		}
	}
	return play(n.Handler())
}

// serving has handler on listener while play runs. With no listener, it takes a free loopback port.
func serving(listener net.Listener, handler http.Handler, play func(url string) error) (err error) {
	if listener == nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	err = play("http://" + address.String())
	_ = server.Close()
	if stopped := <-served; !errors.Is(stopped, http.ErrServerClosed) {
		return stopped
	}
	return err
}
