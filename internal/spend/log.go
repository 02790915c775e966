// Package spend keeps caps on a day, a month or a session through any crash.
//
// A checkpoint is always a little behind, and a budget store may lose all that it has. So before a
// ticket leaves, JetStream holds a mark at or above the level of each such meter that it draws on.
// Marks are set ahead of their levels, so that most rounds write nothing, and are brought down to
// them when a meter falls idle. A crash can thus cost a cap a little, but never adds to it.
package spend

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/wire"
)

const (
	// A mark leads its level by the lesser of a number of calls and a share of the cap.
	leadCalls, leadShare = 64, 0.01
	idleAfter            = 2 * time.Second
	perMessage           = 1000
)

// mark is what is stored of one meter.
type mark struct {
	_       struct{} `cbor:",toarray"`
	Ceiling float64
	Expires int64 // Unix milliseconds

	level, lead float64
	seen        time.Time
}

// Log is one leader's hold on the marks. It is not safe for concurrent use. After an error, drop it.
type Log struct {
	tape    Tape
	last    uint64 // a write fails if anyone else has written since
	marks   map[string]*mark
	active  map[string]*mark // those that may differ from what is stored
	written int              // marks in the stream, outdated ones included
	tidied  time.Time
}

// Read takes up the marks that earlier leaders have left on a tape.
func Read(ctx context.Context, tape Tape) (*Log, error) {
	l := &Log{tape: tape, marks: map[string]*mark{}, active: map[string]*mark{}}
	var err error
	l.last, err = tape.Replay(ctx, func(data []byte) {
		var marks map[string]*mark
		if wire.Decode(data, &marks) != nil {
			return // not Weir's: any client can have a reply sent to its subject
		}
		for key, m := range marks {
			m.level, l.marks[key] = m.Ceiling, m
		}
		l.written += weight(len(marks))
	})
	return l, err
}

// weight counts a message as several marks, since each takes a round trip to read.
func weight(marks int) int { return marks + 32 }

// Prepare has a batch raise its meters to where they last were, in case the store has lost them.
func (l *Log) Prepare(now time.Time, batch *budget.Batch) {
	for i := range batch.Meters {
		u := &batch.Meters[i]
		if m := l.marks[u.Key]; m != nil && now.UnixMilli() < m.Expires {
			u.Floor = max(u.Floor, m.level+min(0, u.Add))
		}
	}
}

// Cover returns once the levels that a batch has reached are under stored marks.
func (l *Log) Cover(ctx context.Context, now time.Time, batch *budget.Batch, reply budget.Reply) error {
	// Or Prepare would put back the worst cases that an earlier leader's calls were holding.
	for key, amount := range reply.Freed {
		if m := l.marks[key]; m != nil {
			m.level, l.active[key] = max(0, m.level-amount), m
		}
	}
	var raised []string
	var largest []float64
	for i, u := range batch.Meters {
		m, level := l.marks[u.Key], reply.Levels[i]
		if u.Rate > 0 || strings.HasPrefix(u.Key, string(budget.Model)) || (m == nil && level == 0) {
			continue
		}
		if m == nil || now.UnixMilli() >= m.Expires {
			m = &mark{}
			l.marks[u.Key] = m
		}
		m.level, m.seen, m.Expires, l.active[u.Key] = level, now, now.Add(u.TTL).UnixMilli(), m
		if level > m.Ceiling {
			if largest == nil {
				largest = largestTakes(batch)
			}
			m.lead = min(leadCalls*largest[i], leadShare*u.Cap)
			m.Ceiling, raised = level+m.lead, append(raised, u.Key)
		}
	}
	return l.write(ctx, raised)
}

func largestTakes(batch *budget.Batch) []float64 {
	largest := make([]float64, len(batch.Meters))
	for _, take := range batch.Takes {
		for _, p := range take.Parts {
			largest[p.Meter] = max(largest[p.Meter], p.Amount)
		}
	}
	return largest
}

// Tidy brings down marks that are too far ahead, and keeps the stream short. Call it often; it seldom does anything.
func (l *Log) Tidy(ctx context.Context, now time.Time) error {
	if now.Sub(l.tidied) < idleAfter/2 {
		return nil
	}
	l.tidied = now
	if err := l.lower(ctx, now.Add(-idleAfter)); err != nil || l.written < 2*len(l.marks)+16*perMessage {
		return err
	}
	maps.DeleteFunc(l.marks, func(key string, m *mark) bool { return m.Expires <= now.UnixMilli() && l.active[key] == nil })
	first := l.last + 1
	l.written = 0
	if err := l.write(ctx, slices.Collect(maps.Keys(l.marks))); err != nil {
		return err
	}
	return l.tape.Trim(ctx, first)
}

// Close brings every mark down to its level, so that an orderly stop costs no cap anything.
func (l *Log) Close(ctx context.Context, now time.Time) error { return l.lower(ctx, now) }

func (l *Log) lower(ctx context.Context, idleSince time.Time) error {
	var lowered []string
	for key, m := range l.active {
		if !m.seen.After(idleSince) {
			m.Ceiling, lowered = m.level, append(lowered, key)
			delete(l.active, key)
		} else if m.Ceiling > m.level+m.lead { // calls have given back the worst case that they reserved
			m.Ceiling, lowered = m.level+m.lead, append(lowered, key)
		}
	}
	return l.write(ctx, lowered)
}

func (l *Log) write(ctx context.Context, keys []string) error {
	for chunk := range slices.Chunk(keys, perMessage) {
		marks := make(map[string]*mark, len(chunk))
		for _, key := range chunk {
			marks[key] = l.marks[key]
		}
		data, _ := cbor.Marshal(marks) // holds only text and numbers
		seq, err := l.tape.Append(ctx, l.last, data)
		if err != nil {
			return fmt.Errorf("store marks of spend: %w", err)
		}
		l.last, l.written = seq, l.written+weight(len(chunk))
	}
	return nil
}
