package redisstore_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/budget/internal/storetest"
	"github.com/weir/weir/budget/redisstore"
	"github.com/weir/weir/internal/testenv"
)

func connect(t testing.TB) *redis.Client {
	options, err := redis.ParseURL(testenv.Redis(t))
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestConformance(t *testing.T) {
	client, stores := connect(t), 0
	storetest.Run(t, func() budget.Store {
		stores++
		return redisstore.New(client, redisstore.Options{Namespace: "}{ " + strconv.Itoa(stores)})
	})
	keys, err := client.Keys(t.Context(), "*").Result()
	if err != nil || len(keys) == 0 {
		t.Fatalf("%d keys: %v", len(keys), err)
	}
	for _, key := range keys {
		if !strings.HasPrefix(key, "weir:v1:{%7D%7B%20") || client.TTL(t.Context(), key).Val() == -1 {
			t.Errorf("key %q is outside its namespace or never expires", key)
		}
	}
}

func TestFlushedRedisResetsNoQuota(t *testing.T) {
	client := connect(t)
	store := redisstore.New(client, redisstore.Options{})
	now := time.Date(2027, 1, 2, 8, 0, 0, 0, time.UTC)
	admit := func(l *budget.Ledger, tries int) (admitted int) {
		for range tries {
			q := l.Quota(budget.User, "Zoë\r\n\xff {x}", budget.Limits{RPD: 10}, 0)
			r, _ := l.Reserve(now, budget.Claim{Quotas: []*budget.Quota{q}})
			for batch := l.Flush(now); batch != nil; batch = l.Flush(now) {
				reply, err := store.Apply(t.Context(), batch)
				if err != nil {
					t.Fatal(err)
				}
				if len(l.Confirm(now, batch, reply, nil)) > 0 {
					r = nil
				}
			}
			if r != nil {
				admitted++
			}
		}
		return admitted
	}
	first := budget.NewLedger(budget.Options{Epoch: 1})
	admitted := admit(first, 4)
	client.FlushAll(t.Context())
	client.ScriptFlush(t.Context())
	admitted += admit(first, 3)
	if admitted += admit(budget.NewLedger(budget.Options{Epoch: 2}), 20); admitted != 10 {
		t.Fatalf("admitted %d under a cap of 10", admitted)
	}
}

func TestInheritingLeavesAnotherFleetsHolds(t *testing.T) {
	client := connect(t)
	meters := []budget.Update{{Key: "usd", Cap: 100, TTL: time.Hour}}
	var reply budget.Reply
	for _, fleet := range []string{"a", "b"} {
		var err error
		reply, err = redisstore.New(client, redisstore.Options{Fleet: fleet}).Apply(t.Context(), &budget.Batch{
			Inherit: true, HoldTTL: time.Hour, Meters: meters, Takes: []budget.Take{{Hold: fleet, Parts: []budget.Part{{Amount: 10, Held: 9}}}},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if reply.Levels[0] != 20 {
		t.Errorf("the level is %v, want both holds", reply.Levels[0])
	}
}

func BenchmarkApply(b *testing.B) {
	client := connect(b)
	for _, jobs := range []int{1, 256} {
		b.Run(fmt.Sprint(jobs, " jobs"), func(b *testing.B) {
			store := redisstore.New(client, redisstore.Options{Namespace: strconv.Itoa(jobs)})
			batch := budget.Batch{Meters: []budget.Update{{Key: "rpm", Cap: 1e15, TTL: time.Minute}, {Key: "tpm", Cap: 1e15, TTL: time.Minute}}}
			for range jobs {
				batch.Takes = append(batch.Takes, budget.Take{Parts: []budget.Part{{Amount: 1}, {Meter: 1, Amount: 1366.25}}})
			}
			for b.Loop() {
				batch.Sequence++
				if _, err := store.Apply(b.Context(), &batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func Example() {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379", ContextTimeoutEnabled: true})
	defer client.Close()
	store := redisstore.New(client, redisstore.Options{Namespace: "production"})

	ledger := budget.NewLedger(budget.Options{Epoch: 1})
	ledger.Account("openai/gpt-4o", budget.OpenAIRule(), budget.Limits{TPM: 30_000})
	batch := ledger.Flush(time.Now())
	reply, err := store.Apply(context.Background(), batch)
	ledger.Confirm(time.Now(), batch, reply, err)
}
