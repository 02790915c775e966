package node

import (
	"errors"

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
	options, err := redis.ParseURL(cfg.URL.Reveal())
	if err != nil {
		// The parser's own words would show the URL, and any password in it.
		return nil, errors.New("redis.url cannot be read; write it as redis://[user:password@]host:port/db")
	}
	options.ContextTimeoutEnabled = true
	client := redis.NewClient(options)
	n.onClose(func() { _ = client.Close() })
	return redisstore.New(client, redisstore.Options{Namespace: cfg.Namespace, Fleet: fleet}), nil
}
