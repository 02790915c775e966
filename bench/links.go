package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// link carries one process's connections to another, and can be harmed.
type link struct {
	from, to string
	*toxiproxy.Proxy
}

// reach gives the address at which one process finds another, which listens at address.
func (d *deployment) reach(l layout, from, to, address string) string {
	if !l.proxied {
		return address
	}
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), from+" to "+to, d.ports.free(), address)
	if err := proxy.Start(); err != nil {
		d.fail(fmt.Errorf("start the link from %s: %w", proxy.Name, err))
	}
	d.cleanups = append(d.cleanups, proxy.Stop)
	d.links = append(d.links, link{from, to, proxy})
	return proxy.Listen
}

// deadEnd is an address that hangs up on everyone.
func (s *site) deadEnd() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	})
	s.cleanups = append(s.cleanups, func() {
		_ = listener.Close()
		accepting.Wait()
	})
	return listener.Addr().String(), nil
}

// harm is what is done to a link for a while.
type harm func(link) (heal func() error, err error)

// sever closes a link's connections and refuses new ones.
func sever(l link) (heal func() error, err error) {
	l.Stop()
	return l.Start, nil
}

// toxic applies one of Toxiproxy's in both directions.
func toxic(kind, attributes string) harm {
	return func(l link) (heal func() error, err error) {
		for _, stream := range []string{"upstream", "downstream"} {
			if err == nil {
				_, err = l.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":%s}`, kind, stream, attributes)))
			}
		}
		return func() error {
			ctx := context.Background()
			return errors.Join(l.Toxics.RemoveToxic(ctx, kind+"_upstream"), l.Toxics.RemoveToxic(ctx, kind+"_downstream"))
		}, err
	}
}

// harmLinks harms, for a while, the links between a process and those whose names start with others.
func (d *deployment) harmLinks(ctx context.Context, p *process, others string, h harm, lasting time.Duration) (err error) {
	for _, l := range d.links {
		if (l.from == p.name && strings.HasPrefix(l.to, others)) || (l.to == p.name && strings.HasPrefix(l.from, others)) {
			heal, failure := h(l)
			if failure != nil {
				return fmt.Errorf("harm the link from %s: %w", l.Name, failure)
			}
			defer func() { err = errors.Join(err, heal()) }()
		}
	}
	return pause(ctx, lasting)
}
