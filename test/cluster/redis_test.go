package cluster_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

// The users of every Redis here: one for the servers and the test, and Weir's, as the manual gives it.
const redisUsers = "requirepass root\nmasterauth root\nuser weir on >p@ss ~weir:* +@all -@dangerous\n"

const (
	dailyCalls = 5
	capped     = "tenants: {acme: {key: " + acmeKey + ", limits: {rpd: 5}}}\n"
)

func (p pki) redisConf() string {
	return fmt.Sprintf("port 0\ntls-port PORT\ntls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q\ntls-replication yes\ntls-cluster yes\n", p.ca, p.cert, p.key)
}

func (p pki) redisClient(t *testing.T, address, password string) *redis.Client {
	own, err := tls.LoadX509KeyPair(p.cert, p.key)
	must(t, err)
	ca, err := os.ReadFile(p.ca)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	c := redis.NewClient(&redis.Options{Addr: address, Password: password, TLSConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{own}}})
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func onRedis(t *testing.T, certs pki, address, more string) *weirtest.Cluster {
	return weirtest.NewCluster(t, provider(t).Config("")+capped+fmt.Sprintf("redis: {url: 'rediss://weir:p%%40ss@%s/0', %s, %s}\n", address, certs.yaml(), more))
}

func awaitBlocked(t *testing.T, c weirtest.Client, id string) {
	t.Helper()
	weirtest.Eventually(t, "the job waits for Redis", func() bool {
		return c.Do(http.MethodGet, "/v1/jobs/"+id, "").Get("wait.blocked").Str == string(jobs.BudgetStoreDown)
	})
}

// spendsTheRest checks that after spent calls, the day has exactly the others left.
func spendsTheRest(t *testing.T, c weirtest.Client, spent int) {
	t.Helper()
	for range dailyCalls - spent {
		completes(t, c, c.Submit(hello()).ID)
	}
	r := c.Do(http.MethodPost, "/v1/chat/completions", hello(), "Weir-Max-Wait", "1")
	want(t, "the call after the last: "+r.Body, r.Get("error.code").Str, string(jobs.CodeQuota))
}

func holdsBudgets(t *testing.T, c *redis.Client) bool {
	return len(c.Keys(t.Context(), "weir:*").Val()) > 0
}

func TestRedisGoesAwayAndReturnsEmpty(t *testing.T) {
	t.Parallel()
	certs := newPKI(t)
	store := testenv.StartRedis(t, certs.redisConf()+redisUsers)
	services := onRedis(t, certs, store.Address, "")
	w := services.Serve()
	acme := w.As(acmeKey)
	completes(t, acme, acme.Submit(hello()).ID, acme.Submit(hello()).ID)
	want(t, "budgets are in Redis", holdsBudgets(t, certs.redisClient(t, store.Address, "root")), true)

	store.Kill()
	waiting := acme.Submit(hello()).ID
	awaitBlocked(t, acme, waiting)
	w.Stop(0) // so that only NATS remembers the spend
	acme = services.Serve().As(acmeKey)
	store.Restart()
	completes(t, acme, waiting)
	spendsTheRest(t, acme, 3)
}

func TestEmptyRedisGivesNoFreshBucket(t *testing.T) {
	t.Parallel()
	const rpm = 6
	store, upstream := testenv.StartRedis(t, "port PORT"), weirtest.NewProvider(t, sim.Config{Headers: sim.HeadersOff})
	services := weirtest.NewCluster(t, upstream.Config(fmt.Sprintf("limits: {rpm: %d}", rpm))+fmt.Sprintf("redis: {url: 'redis://%s'}\n", store.Address))
	began, w := time.Now(), services.Serve()
	var ids []string
	for range 5 * rpm {
		ids = append(ids, w.Submit(hello()).ID)
	}
	completes(t, w.Client, ids[:rpm-2]...)
	for _, leaderToo := range []bool{false, true} {
		store.Kill()
		if leaderToo {
			w.Stop(weirtest.Patience)
			w = services.Serve()
		}
		store.Restart()
		direct := redis.NewClient(&redis.Options{Addr: store.Address})
		weirtest.Eventually(t, "Weir is back on Redis", func() bool {
			return holdsBudgets(t, direct)
		})
		must(t, direct.Close())
		w.Do(http.MethodGet, "/v1/jobs/"+ids[len(ids)-1]+"?wait=1", "") // time for a fresh bucket to be spent
		if calls, allowed := upstream.Stats().Calls, rpm*(1+time.Since(began).Minutes()); float64(calls) > allowed {
			t.Errorf("%d calls where the limit allows %.1f", calls, allowed)
		}
	}
}

func TestRedisThatRefusesWeirMakesJobsWait(t *testing.T) {
	t.Parallel()
	certs := newPKI(t)
	store := testenv.StartRedis(t, certs.redisConf()+redisUsers)
	for name, settings := range map[string]string{
		"wrong password": "url: 'rediss://weir:hush@" + store.Address + "', " + certs.yaml(),
		"no certificate": "url: 'rediss://weir:p%40ss@" + store.Address + "', tls: {ca: " + certs.ca + "}",
		"unknown CA":     "url: 'rediss://weir:p%40ss@" + store.Address + "', " + pki{newPKI(t).ca, certs.cert, certs.key}.yaml(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := weirtest.Serve(t, provider(t).Config("limits: {rpm: 60}")+"redis: {"+settings+"}\n")
			awaitBlocked(t, w.Client, w.Submit(hello()).ID)
		})
	}
	yaml := provider(t).Config("") + fmt.Sprintf("data_dir: %q\nredis: {url: 'rediss://:hush@%s/", t.TempDir(), store.Address)
	refusesToStart(t, yaml+"0', tls: {ca: "+certs.key+"}}", "holds no certificate")
	refusesToStart(t, yaml+"3', cluster: true}", "only database 0")
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	certs := newPKI(t)
	conf := certs.redisConf() + redisUsers + "repl-diskless-sync-delay 0\n"
	master := testenv.StartRedis(t, conf)
	hostAndPort := strings.Replace(master.Address, ":", " ", 1)
	replica := certs.redisClient(t, testenv.StartRedis(t, conf+"replicaof "+hostAndPort).Address, "root")
	weirtest.Eventually(t, "the replica follows", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	sentinel := func() *testenv.RedisServer {
		return testenv.StartRedis(t, certs.redisConf()+"requirepass watch\nsentinel monitor budgets "+hostAndPort+" 1\nsentinel auth-pass budgets root\n"+
			"sentinel down-after-milliseconds budgets 1000\nsentinel failover-timeout budgets 2000", "--sentinel")
	}
	// The URL's sentinel is dead, so the peer must be asked.
	dead := sentinel()
	dead.Kill()
	living := sentinel()
	acme := onRedis(t, certs, dead.Address, fmt.Sprintf("peers: [%q], sentinel: {master: budgets, password: watch}", living.Address)).Serve().As(acmeKey)
	completes(t, acme, acme.Submit(hello()).ID)
	watcher := certs.redisClient(t, living.Address, "watch")
	weirtest.Eventually(t, "the sentinel knows the replica", func() bool {
		return strings.Contains(watcher.Do(t.Context(), "SENTINEL", "REPLICAS", "budgets").String(), "master-link-status:ok")
	})

	// The replica falls behind before it takes over, as one can.
	must(t, certs.redisClient(t, master.Address, "root").Do(t.Context(), "CONFIG", "SET", "requirepass", "changed").Err())
	must(t, replica.Do(t.Context(), "CLIENT", "KILL", "TYPE", "master").Err())
	completes(t, acme, acme.Submit(hello()).ID)
	master.Kill()
	completes(t, acme, acme.Submit(hello()).ID)
	want(t, "the replica leads", strings.Contains(replica.Info(t.Context(), "replication").Val(), "role:master"), true)
	spendsTheRest(t, acme, 3)
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	const slots = 16384
	certs := newPKI(t)
	var servers []*testenv.RedisServer
	var nodes []*redis.Client
	for i := range 3 {
		s := testenv.StartRedis(t, certs.redisConf()+redisUsers+"cluster-enabled yes\ncluster-port BUS\n")
		c := certs.redisClient(t, s.Address, "root")
		must(t, c.ClusterAddSlotsRange(t.Context(), i*slots/3, (i+1)*slots/3-1).Err())
		host, port, _ := strings.Cut(s.Address, ":")
		for _, earlier := range nodes {
			must(t, earlier.Do(t.Context(), "CLUSTER", "MEET", host, port, c.ConfigGet(t.Context(), "cluster-port").Val()["cluster-port"]).Err())
		}
		servers, nodes = append(servers, s), append(nodes, c)
	}
	for _, c := range nodes {
		weirtest.Eventually(t, "the cluster has formed", func() bool { return strings.Contains(c.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	owner := int(nodes[0].ClusterKeySlot(t.Context(), "weir").Val()) * 3 / slots
	acme := onRedis(t, certs, servers[(owner+1)%3].Address, "cluster: true").Serve().As(acmeKey)
	completes(t, acme, acme.Submit(hello()).ID, acme.Submit(hello()).ID)
	for i, c := range nodes {
		want(t, fmt.Sprint("node ", i, " holds the budgets"), holdsBudgets(t, c), i == owner)
	}

	servers[owner].Kill()
	waiting := acme.Submit(hello()).ID
	awaitBlocked(t, acme, waiting)
	servers[owner].Restart()
	completes(t, acme, waiting)
	spendsTheRest(t, acme, 3)
}
