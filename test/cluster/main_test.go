// Package cluster_test runs Weir on the forms of NATS and Redis that a fleet uses.
package cluster_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

// The keys are also the passwords on an outside server. Unquoted, the server would read acme's as a size.
const (
	adminKey, acmeKey, betaKey, systemPassword = "admin-key", "12k", "beta-key", "system-password"

	twoTenants = "admin_key: " + adminKey + "\ntenants: {acme: {key: " + acmeKey + "}, beta: {key: " + betaKey + "}}\n"
)

// programVariable makes this binary the weir command, which spares the tests linking it.
const programVariable = "WEIR_TEST_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(programVariable) != "" {
		os.Exit(cli.Weir())
	}
	_ = flag.Set("test.parallel", "16") // these tests mostly wait
	for name, value := range map[string]string{"": systemPassword, "_ACME": acmeKey, "_BETA": betaKey} {
		_ = os.Setenv("WEIR_NATS_PASSWORD"+name, "'"+value+"'") // the names are valid
	}
	weirtest.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s = %v, want %v", what, got, expected)
	}
}

func hello() string { return weirtest.Chat("chat", "Hello") }

func provider(t *testing.T) *weirtest.Provider { return weirtest.NewProvider(t, sim.Config{}) }

func completes(t *testing.T, c weirtest.Client, ids ...string) {
	t.Helper()
	for _, id := range ids {
		want(t, "job "+id, c.Await(id).Status, jobs.Completed)
	}
}

// refusesToStart checks what an operator is told, which must not include a password.
func refusesToStart(t *testing.T, yaml, says string) {
	t.Helper()
	cfg, err := config.Parse("weir.yaml", []byte(yaml), config.RoleServer, os.LookupEnv)
	if err == nil {
		var n *node.Node
		if n, err = node.Start(t.Context(), node.Options{Config: cfg, Dispatch: true}); err == nil {
			n.Close(t.Context())
		}
	}
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), says) || strings.Contains(err.Error(), "hush") {
		t.Errorf("starting gave %v, want %q and no password", err, says)
	}
}

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// natsServer is a server made from a config file, as an operator's is.
type natsServer struct {
	*server.Server
	t   *testing.T
	dir string
}

// startNATS takes settings for the jetstream block, and the rest of the file.
func startNATS(t *testing.T, port int, storage, more string) *natsServer {
	s := &natsServer{t: t, dir: t.TempDir()}
	s.configure(port, storage, more)
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *natsServer) configure(port int, storage, more string) {
	write(s.t, s.dir, "nats.conf", fmt.Sprintf("listen: \"127.0.0.1:%d\"\njetstream {\nstore_dir: %q\n%s\n}\n%s\n", port, s.dir, storage, more))
}

func (s *natsServer) start() {
	options, err := server.ProcessConfigFile(filepath.Join(s.dir, "nats.conf"))
	must(s.t, err)
	options.NoSigs, options.NoLog = true, true
	s.Server, err = server.NewServer(options)
	must(s.t, err)
	if s.Start(); !s.ReadyForConnections(weirtest.Patience) {
		s.t.Fatal("NATS did not start")
	}
}

func (s *natsServer) stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

func connect(t *testing.T, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(url, append([]nats.Option{nats.Timeout(weirtest.Patience), nats.ReconnectWait(50 * time.Millisecond), nats.MaxReconnects(-1)}, options...)...)
	must(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func jetStream(t *testing.T, nc *nats.Conn) jetstream.JetStream {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(weirtest.Patience))
	must(t, err)
	return js
}

// pki is the files of a private CA, and of a certificate from it for servers and clients on loopback.
type pki struct{ ca, cert, key string }

func newPKI(t *testing.T) pki {
	dir := t.TempDir()
	save := func(name, kind string, der []byte, err error) string {
		must(t, err)
		return write(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "CA"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "leaf"}, NotBefore: from, NotAfter: until, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	var p pki
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	p.ca = save("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	p.cert = save("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	p.key = save("key.pem", "PRIVATE KEY", der, err)
	return p
}

func (p pki) yaml() string {
	return fmt.Sprintf("tls: {ca: %q, cert: %q, key: %q}", p.ca, p.cert, p.key)
}

func (p pki) natsConf() string {
	return fmt.Sprintf("tls {ca_file: %q, cert_file: %q, key_file: %q, verify: true, timeout: 30}\n", p.ca, p.cert, p.key)
}

func (p pki) natsOptions(more ...nats.Option) []nats.Option {
	return append(more, nats.RootCAs(p.ca), nats.ClientCert(p.cert, p.key))
}
