package calls_test

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// relayTo gives another address for a NATS server, and the means to cut off whoever uses it.
func relayTo(t *testing.T, url string) (relay string, cut func()) {
	ctx, cut := context.WithCancel(t.Context())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var copiers sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		copiers.Wait()
	})
	copiers.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(url, "nats://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				context.AfterFunc(ctx, func() { _ = ends[0].Close() })
				copiers.Go(func() { _, _ = io.Copy(ends[0], ends[1]) })
			}
		}
	})
	return "nats://" + listener.Addr().String(), cut
}
