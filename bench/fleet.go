package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// The starts of the names of a fleet's processes, which are also the names of their programs.
const (
	natsName       = "nats-server"
	redisName      = "redis-server"
	dispatcherName = "dispatcher"
	workerName     = "worker"
)

// layout is how many of each process a fleet has, beside its one Redis.
type layout struct {
	nats, dispatchers, workers int
	proxied                    bool // every connection between them passes through a link
	keyed                      bool // the config names tenants and adminKey, so clients must log in
}

func (l layout) String() string {
	return fmt.Sprintf("%d NATS, Redis, %d dispatchers and %d workers", l.nats, l.dispatchers, l.workers)
}

func natsURL(addresses []string) string { return "nats://" + strings.Join(addresses, ",nats://") }

func (d *deployment) startFleet(l layout, u upstream, buses []string) error {
	var err error
	if len(buses) == 1 {
		_, err = d.startNATS(buses[0])
	} else {
		err = d.startCluster(l, buses)
	}
	if err != nil {
		return err
	}
	redis := d.ports.free()
	host, port, _ := net.SplitHostPort(redis)
	if _, err := d.launch(redisName, redis, redisName, "--bind", host, "--port", port, "--save", ""); err != nil {
		return err
	}
	start := func(program string, n int, address string) error {
		name := fmt.Sprint(program, "-", n)
		var servers []string
		for i, bus := range buses {
			servers = append(servers, d.reach(l, name, nodeName(i), bus))
		}
		config := u.yaml() + d.settings + fmt.Sprintf("nats: {url: %q, replicas: %d}\n", natsURL(servers), len(buses))
		if program == dispatcherName {
			config += fmt.Sprintf("redis: {url: \"redis://%s/0\"}\n", d.reach(l, name, redisName, redis))
		}
		if err := d.write(name+".yaml", config); err != nil {
			return err
		}
		_, err := d.launch(name, address, d.binary(program), "-c", name+".yaml", "--listen", address)
		return err
	}
	err = start(dispatcherName, 1, d.address)
	for n := 2; n <= l.dispatchers && err == nil; n++ {
		err = start(dispatcherName, n, d.ports.free())
	}
	for n := 1; n <= l.workers && err == nil; n++ {
		err = start(workerName, n, d.ports.free())
	}
	return err
}

func nodeName(i int) string { return fmt.Sprint(natsName, "-", i+1) }

// startCluster leaves no way round the links. Servers tell clients and each other of the addresses
// that they know, so they tell clients nothing, and each other of a dead end.
func (d *deployment) startCluster(l layout, buses []string) error {
	deadEnd, err := d.deadEnd()
	if err != nil {
		return err
	}
	var peers []string
	for range buses {
		peers = append(peers, d.ports.free())
	}
	for i, bus := range buses {
		name := nodeName(i)
		var routes []string
		for j, peer := range peers {
			if j != i {
				routes = append(routes, fmt.Sprintf("%q", "nats://"+d.reach(l, name, nodeName(j), peer)))
			}
		}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream: {store_dir: %[1]s-data, sync_interval: always}\n"+
			"cluster: {name: weir, listen: %[3]q, routes: [%s], no_advertise: true, advertise: %q}\n", name, bus, peers[i], strings.Join(routes, ", "), deadEnd)
		if err := d.write(name+".conf", config); err != nil {
			return err
		}
		if _, err := d.launch(name, bus, d.natsServer, "-c", name+".conf"); err != nil {
			return err
		}
	}
	return nil
}

// leader is the dispatcher that last logged that it leads.
func (d *deployment) leader() (leader *process) {
	var latest string
	for _, p := range d.named(dispatcherName) {
		said, _ := os.ReadFile(filepath.Join(d.dir, p.name+".log"))
		for line := range strings.Lines(string(said)) {
			if strings.Contains(line, " msg=leading ") && line > latest { // a line starts with its time
				leader, latest = p, line
			}
		}
	}
	return cmp.Or(leader, d.named(dispatcherName)[0])
}

// roll restarts each of the processes in turn with SIGTERM, and waits until it is ready again.
func (d *deployment) roll(ctx context.Context, processes []*process) error {
	for _, p := range processes {
		if err := p.terminate(); err != nil {
			return err
		}
		if err := d.revive(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// revive starts a process that has ended, and waits until it is ready.
func (d *deployment) revive(ctx context.Context, p *process) error {
	if err := d.restart(ctx, p); err != nil {
		return err
	}
	return await(ctx, p.name+" to be ready", 2*startTimeout, func() error {
		_, err := d.request(ctx, http.MethodGet, p.address+"/readyz", nil)
		return err
	})
}

// restart starts one of Weir's processes, and waits until it serves. One that finds NATS down for long
// gives up, so in a fleet whose links can be harmed it is started again, as a supervisor would.
func (d *deployment) restart(ctx context.Context, p *process) error {
	p.starting.Store(d.links != nil)
	defer p.starting.Store(false)
	return await(ctx, p.name+" to start", 3*startTimeout, func() error {
		select {
		case <-p.exited:
			if err := p.start(); err != nil {
				return err
			}
		default:
		}
		_, err := d.request(ctx, http.MethodGet, p.address+"/healthz", nil)
		return err
	})
}
