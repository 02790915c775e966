package main

import (
	"slices"

	"github.com/weir/weir/internal/sim"
)

// role is what a path's figures are for.
type role int

const (
	direct    role = iota // the provider alone, from which added latency is reckoned
	floor                 // context only
	peer                  // a gateway to beat
	storeOnly             // NATS alone
	weirLive
	weirJobs
	weirPublished
)

// path is one way to have a request answered: a row of a speed table.
type path struct {
	name string
	role role
	// open starts what the path needs. It gives the processes whose use is to be counted.
	open func(*site, exchange) (func() caller, []*process, error)
	// flag is set on a path that cannot be measured, and names the flag that it lacks.
	flag string
	// fleetOf is set on a fleet's path, and names the same under `weir serve`.
	fleetOf string
}

// workload is one table of the speed section.
type workload struct {
	name, title        string
	bytes              int
	some, many         int // clients
	stream, embeddings bool
	untargeted         bool
	paths              []path
}

// workloads go from the least memory to the most, since a peer's peak carries over.
func (b *bench) workloads(provider string) []workload {
	live := append(b.gatewayPaths(provider), b.weirPaths(provider, "live", weirLive, func(d *deployment, x exchange) (func() caller, error) {
		return liveCallers(d.ctx, d.address, "", x), nil
	})...)
	overHTTP := slices.Concat(live, b.weirPaths(provider, "jobs-http", weirJobs, httpJobCallers))
	every := slices.Concat(overHTTP, b.weirPaths(provider, "jobs-api", weirJobs, apiJobCallers),
		[]path{{name: "nats-alone", role: storeOnly, open: openStoreOnly}}, b.weirPaths(provider, "jobs-publish", weirPublished, publishedJobCallers))
	const some, many = 64, 1024
	return []workload{
		{name: "1kb", title: "Requests of 1 KB", bytes: 1e3, some: some, many: many, paths: every},
		{name: "1kb-stream", title: "Requests of 1 KB, streamed", bytes: 1e3, some: some, many: many, stream: true, paths: slices.Clone(live)},
		{name: "embeddings", title: "Embeddings of 1 KB", bytes: 1e3, some: some, many: many, embeddings: true, untargeted: true, paths: slices.Clone(live)},
		{name: "100kb", title: "Requests of 100 KB", bytes: 1e5, some: some, many: many, paths: slices.Clone(overHTTP)},
		{name: "100kb-stream", title: "Requests of 100 KB, streamed", bytes: 1e5, some: some, many: many, stream: true, paths: slices.Clone(live)},
		{name: "10mb", title: "Requests of 10 MB", bytes: 1e7, some: 4, many: 16, untargeted: true, paths: slices.Clone(overHTTP)},
	}
}

func (b *bench) gatewayPaths(provider string) []path {
	at := func(name string, r role, address, headers string) path {
		if address == "" {
			return path{name: name, role: r, flag: "-" + name}
		}
		return path{name: name, role: r, open: func(s *site, x exchange) (func() caller, []*process, error) {
			return liveCallers(s.ctx, address, headers, x), listenersOn(address), nil
		}}
	}
	return []path{
		at("provider-alone", direct, provider, ""),
		at("nginx", floor, b.nginx, ""),
		at("portkey", peer, b.portkey, "x-portkey-provider: openai\r\nx-portkey-custom-host: http://"+provider+"/v1\r\nAuthorization: Bearer made-up\r\n"),
		at("litellm", peer, b.litellm, ""),
	}
}

// unbounded limits are never reached, but are reserved against and settled on every request.
func unbounded() sim.Limits { return sim.Limits{RPM: 100_000_000, TPM: 100_000_000_000} }

// weirPaths gives one kind of caller a fresh `weir serve` and a fresh fleet.
func (b *bench) weirPaths(provider, name string, r role, callers func(*deployment, exchange) (func() caller, error)) []path {
	u := upstream{sim.OpenAI, provider, unbounded()}
	on := func(suffix string, h shape) path {
		return path{name: name + suffix, role: r, open: func(s *site, x exchange) (func() caller, []*process, error) {
			d, err := s.deploy(h, u)
			if err != nil {
				return nil, nil, err
			}
			newCaller, err := callers(d, x)
			return newCaller, d.servers, err
		}}
	}
	alone, fleet := on("-serve", serve), on("-fleet", b.fleet())
	fleet.fleetOf = alone.name
	return []path{alone, fleet}
}

func openStoreOnly(s *site, x exchange) (func() caller, []*process, error) {
	server, err := s.startNATS(s.ports.free())
	if err != nil {
		return nil, nil, err
	}
	js, err := s.connect(server.address)
	if err != nil {
		return nil, nil, err
	}
	newCaller, err := storeOnlyCallers(s.ctx, js, x)
	return newCaller, []*process{server}, err
}
