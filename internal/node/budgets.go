package node

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/budget/redisstore"
	"github.com/weir/weir/internal/config"
)

// openBudgets does not wait for Redis: while it is away, jobs are accepted and wait.
func (n *Node) openBudgets(cfg config.Redis, fleet string) (budget.Store, error) {
	if !cfg.URL.IsSet() {
		return budget.NewMemoryStore(), nil
	}
	client, err := newRedis(cfg)
	if err != nil {
		return nil, err
	}
	n.onClose(func() { _ = client.Close() })
	return redisstore.New(client, redisstore.Options{Namespace: cfg.Namespace, Fleet: fleet}), nil
}

func newRedis(cfg config.Redis) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(cfg.URL.Reveal())
	if err != nil {
		// The parser's own words would show the URL, and any password in it.
		return nil, errors.New("redis.url cannot be read; write it as redis://[user:password@]host:port/db")
	}
	o.ContextTimeoutEnabled = true
	if o.TLSConfig != nil {
		own, authorities, err := loadTLS(cfg.TLS)
		if err != nil {
			return nil, fmt.Errorf("redis.tls: %w", err)
		}
		o.TLSConfig.Certificates, o.TLSConfig.RootCAs = own, authorities
	}
	if cfg.Sentinel.Master == "" && !cfg.Cluster {
		return redis.NewClient(o), nil
	}
	if cfg.Cluster && o.DB != 0 {
		return nil, errors.New("a Redis Cluster has only database 0; end redis.url with /0, and set redis.namespace to keep fleets apart")
	}
	return redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: append([]string{o.Addr}, cfg.Peers...), DB: o.DB, Username: o.Username, Password: o.Password, TLSConfig: forAnyHost(o.TLSConfig),
		DialTimeout: o.DialTimeout, ReadTimeout: o.ReadTimeout, WriteTimeout: o.WriteTimeout, ContextTimeoutEnabled: true,
		IsClusterMode: cfg.Cluster, MasterName: cfg.Sentinel.Master, SentinelUsername: cfg.Sentinel.User, SentinelPassword: cfg.Sentinel.Password.Reveal(),
	}), nil
}

// forAnyHost has each server's certificate checked against the address that it is dialled at, not the URL's.
func forAnyHost(c *tls.Config) *tls.Config {
	if c != nil {
		c.ServerName = ""
	}
	return c
}
