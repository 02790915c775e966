// Package weirtest runs Weir inside a test, on real NATS, Redis and HTTP, and calls it as a user would.
package weirtest

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv"
)

// Patience bounds every wait in a test. It is long because it only matters when the test fails.
const Patience = 60 * time.Second

// Main runs a package's tests and then checks that no goroutine is left.
func Main(m *testing.M) {

	// The NATS server can leave one of its own file stores open when it is shut down in the middle of a write.
	const server = "github.com/nats-io/nats-server/v2/server"
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction(server+".(*fileStore).flushStreamStateLoop"),
		goleak.IgnoreTopFunction(server+".(*msgBlock).flushLoop"), goleak.IgnoreTopFunction(server+"/ats.Register.func1"),
		goleak.IgnoreTopFunction(server+".(*stream).trySetupSourceConsumer.func3")) // it waits out a timeout of its own
}

// Provider is a simulator on a real port.
type Provider struct {
	*sim.Server
	URL string // the base_url for its type
}

// NewProvider starts a simulator that lives as long as the test.
func NewProvider(t testing.TB, cfg sim.Config) *Provider {
	provider := sim.New(cfg)
	listener := httptest.NewServer(provider)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return &Provider{Server: provider, URL: listener.URL + cfg.Type.BasePath()}
}

// Config is the YAML for one model, chat, on p as an openai provider. The model's own keys, in flow
// style, are in settings, such as "limits: {rpm: 60}".
func (p *Provider) Config(settings string) string {
	return fmt.Sprintf("providers: {sim: {type: openai, base_url: %q, keys: [{secret: sim-key}]}}\nmodels: {chat: {provider: sim, %s}}\n", p.URL, settings)
}

// Cluster is the services that Weir's processes share, and their config.
type Cluster struct {
	t    testing.TB
	YAML string // may be changed before the next process is started
	// Addresses of the services. Redis is empty where budgets are in memory.
	NATS, Redis string

	store  string
	server *server.Server
}

// NewCluster starts a NATS server for processes that keep budgets in memory.
func NewCluster(t testing.TB, yaml string) *Cluster {
	c := &Cluster{t: t, YAML: yaml, store: t.TempDir()}
	c.StartNATS()
	t.Cleanup(c.StopNATS)
	return c
}

// NewFleet is NewCluster with a Redis too.
func NewFleet(t testing.TB, yaml string) *Cluster {
	redis := testenv.Redis(t)
	c := NewCluster(t, yaml)
	c.Redis = redis
	return c
}

// Serve starts one process that does everything, and returns once it is ready.
func Serve(t testing.TB, yaml string) *Process { return NewCluster(t, yaml).Serve() }

// StartNATS starts the server, or starts it again on the same port and data.
func (c *Cluster) StartNATS() {
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: c.store, NoSigs: true, NoLog: true}
	if c.server != nil {
		address, _ := net.ResolveTCPAddr("tcp", c.NATS[len("nats://"):])
		options.Port = address.Port
	}
	var err error
	if c.server, err = server.NewServer(options); err != nil {
		c.t.Fatal(err)
	}
	c.server.Start()
	if !c.server.ReadyForConnections(Patience) {
		c.t.Fatal("NATS did not start")
	}
	c.NATS = c.server.ClientURL()
}

// StopNATS stops the server and keeps its data.
func (c *Cluster) StopNATS() {
	c.server.Shutdown()
	c.server.WaitForShutdown()
}

// Connect opens a producer's connection.
func (c *Cluster) Connect() *nats.Conn {
	nc, err := nats.Connect(c.NATS, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(nc.Close)
	return nc
}

// Process is one of Weir's processes, and a client of its HTTP API.
type Process struct {
	*Cluster
	Client
	node *node.Node
	http *httptest.Server
	once sync.Once
}

// Serve starts a process that dispatches and works, and returns once it is ready.
func (c *Cluster) Serve() *Process { return c.start(config.RoleServer) }

// Dispatcher starts a dispatcher, and returns once it is ready. The cluster needs a Redis.
func (c *Cluster) Dispatcher() *Process { return c.start(config.RoleDispatcher) }

// Worker starts a worker.
func (c *Cluster) Worker() *Process { return c.start(config.RoleWorker) }

func (c *Cluster) parse(yaml string, role config.Role) (*config.Config, error) {
	if c.NATS != "" {
		yaml += fmt.Sprintf("\nnats: {url: %q}\n", c.NATS)
	}
	if c.Redis != "" {
		yaml += fmt.Sprintf("redis: {url: %q}\n", c.Redis)
	}
	return config.Parse("weir.yaml", []byte(yaml), role, os.LookupEnv)
}

func (c *Cluster) start(role config.Role) *Process {
	t := c.t
	t.Helper()
	cfg, err := c.parse(c.YAML, role)
	if err != nil {
		t.Fatal(err)
	}
	p := &Process{Cluster: c}
	p.node, err = node.Start(context.Background(), node.Options{
		Config: cfg, Dispatch: role != config.RoleWorker, Work: role != config.RoleDispatcher,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	p.http = httptest.NewServer(p.node.Handler())
	p.Client = Client{t: t, URL: p.http.URL, HTTP: p.http.Client()}
	p.HTTP.Transport.(*http.Transport).MaxIdleConnsPerHost = 1024
	t.Cleanup(func() { p.Stop(0) })
	Eventually(t, "the process is ready", func() bool { return p.Do(http.MethodGet, "/readyz", "").Status == http.StatusOK })
	return p
}

// Stop ends the process as a signal would, with drain for the attempts that it is running.
func (p *Process) Stop(drain time.Duration) {
	p.once.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drain)
		defer cancel()
		p.node.Drain()
		_ = p.http.Config.Shutdown(ctx) // calls that outlast the drain are failed by Close
		p.node.Close(ctx)
		p.http.CloseClientConnections()
		p.http.Close()
	})
}

// Eventually waits for a condition, and fails the test if it does not come.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never came true: %s", what)
		}
	}
}
