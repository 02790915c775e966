// Package redisstore keeps budgets in Redis 6 or later, so that they outlive any one dispatcher.
package redisstore

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/budget"
)

//go:embed apply.lua
var source string

// Options configure a Store.
type Options struct {
	// Namespace keeps apart installations that share a Redis. Default "default".
	Namespace string
	// Fleet tells apart fleets that share a namespace, and so its meters. Each has leaders and epochs of its own.
	Fleet string
}

// Store is a budget.Store that applies each batch with one script.
type Store struct {
	client redis.UniversalClient
	script *redis.Script
	prefix string
	head   string
	owned  string
}

// New returns a store on client, which stays the caller's to close. Set the
// client's ContextTimeoutEnabled for Apply to heed its context's deadline.
func New(client redis.UniversalClient, options Options) *Store {
	// The braces put all keys in one Cluster slot, as a script needs.
	prefix := "weir:v1:{" + url.PathEscape(cmp.Or(options.Namespace, "default")) + "}:"
	return &Store{client: client, script: redis.NewScript(source), prefix: prefix, head: prefix + "head:" + options.Fleet, owned: prefix + "owned:" + options.Fleet}
}

// Apply implements budget.Store.
func (s *Store) Apply(ctx context.Context, b *budget.Batch) (budget.Reply, error) {
	keys := append(make([]string, 0, 4+len(b.Meters)+len(b.Notes)), s.head, s.prefix+"holds", s.prefix+"expiries", s.owned)
	for _, m := range b.Meters {
		keys = append(keys, s.prefix+"meter:"+m.Key)
	}
	for _, n := range b.Notes {
		keys = append(keys, s.prefix+"note:"+n.Key)
	}
	fields, err := s.script.Run(ctx, s.client, keys, arguments(b)...).StringSlice()
	if err != nil {
		return budget.Reply{}, fmt.Errorf("apply budgets in Redis: %w", err)
	}
	if len(fields) == 0 {
		return budget.Reply{}, budget.ErrFenced
	}
	reply, err := s.parseReply(b, fields)
	if err != nil {
		return budget.Reply{}, fmt.Errorf("read budgets from Redis: %w", err)
	}
	return reply, nil
}

func milliseconds(d time.Duration) int64 { return max(1, d.Milliseconds()) }

func arguments(b *budget.Batch) []any {
	args := make([]any, 0, 10+6*len(b.Meters)+2*len(b.Releases)+8*len(b.Takes)+len(b.Notes))
	// Lua's numbers cannot hold every epoch, so it compares them as text.
	args = append(args, fmt.Sprintf("%020d", b.Epoch), b.Writer, b.Sequence, milliseconds(b.HoldTTL), milliseconds(budget.StoreTTL),
		len(b.Meters), len(b.Releases), len(b.Takes), len(b.Notes))
	for _, m := range b.Meters {
		args = append(args, m.Rate, m.Cap, milliseconds(m.TTL), m.Add, m.Floor, m.Overwrite)
	}
	for _, r := range b.Releases {
		args = appendParts(append(args, r.Hold), r.Parts)
	}
	if b.Inherit {
		args = append(args, len(b.Keep))
		for _, id := range b.Keep {
			args = append(args, id)
		}
	} else {
		args = append(args, -1)
	}
	for _, t := range b.Takes {
		args = appendParts(append(args, t.Hold), t.Parts)
	}
	for _, n := range b.Notes {
		args = append(args, n.Value)
	}
	return args
}

func appendParts(args []any, parts []budget.Part) []any {
	args = append(args, len(parts))
	for _, p := range parts {
		args = append(args, p.Meter, p.Amount, p.Held)
	}
	return args
}

func (s *Store) parseReply(b *budget.Batch, fields []string) (reply budget.Reply, err error) {
	meters, notes := len(b.Meters), len(b.Notes)
	if len(fields) < 2+meters+notes {
		return reply, fmt.Errorf("got %d fields for %d meters and %d notes", len(fields), meters, notes)
	}
	reply = budget.Reply{Empty: fields[0] == "1", Levels: make([]float64, meters), Notes: make([][]byte, notes)}
	freed, err := strconv.Atoi(fields[1+meters+notes])
	if err != nil {
		return reply, err
	}
	if b.Inherit {
		reply.Freed = make(map[string]float64, freed)
	}
	for i, field := range fields[1:] {
		switch {
		case i < meters:
			reply.Levels[i], err = strconv.ParseFloat(field, 64)
		case i < meters+notes:
			reply.Notes[i-meters] = []byte(field)
		case i <= meters+notes+2*freed:
			if place := i - meters - notes; place > 0 && place%2 == 0 {
				reply.Freed[strings.TrimPrefix(fields[i], s.prefix+"meter:")], err = strconv.ParseFloat(field, 64)
			}
		default:
			var take int
			take, err = strconv.Atoi(field)
			reply.Refused = append(reply.Refused, take)
		}
		if err != nil {
			return reply, err
		}
	}
	return reply, nil
}
