package telemetry

import (
	"context"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	maxTenants = 200
	maxModels  = 500 // with routes and pools
	// overflow stands for each name that gets no series of its own.
	overflow = "(other)"
)

// names bounds the values of a label. The first to come keep their places.
type names struct {
	limit int
	// doubted names are callers' text. One counts only once a provider has answered to it, so that
	// neither a slip nor a prompt in the wrong field is published, or takes a place.
	doubted bool

	mu    sync.RWMutex
	known map[string]string // to a copy, which holds on to no request
}

func newNames(limit int, doubted bool) *names {
	return &names{limit: limit, doubted: doubted, known: map[string]string{}}
}

// of gives the label's value for name. answered says that a provider has just done so.
func (n *names) of(name string, answered bool) string {
	n.mu.RLock()
	label, known := n.known[name]
	full := len(n.known) >= n.limit
	n.mu.RUnlock()
	if known {
		return label
	}
	if full || name == "" || (n.doubted && !answered) {
		return overflow
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known = n.known[name]; !known && len(n.known) >= n.limit {
		return overflow
	}
	label = strings.Clone(text(name))
	n.known[strings.Clone(name)] = label
	return label
}

func (t *Telemetry) tenant(name string) string { return t.tenants.of(name, true) }

// text makes a string fit to export: one that is not UTF-8 would spoil its whole batch.
func text(s string) string {
	const longest = 256
	return strings.ToValidUTF8(s[:min(len(s), longest)], "")
}

// series is a set of labels in the forms that instruments take, so that recording allocates nothing.
type series struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

func seriesOf(labels ...attribute.KeyValue) series {
	set := metric.WithAttributeSet(attribute.NewSet(labels...))
	return series{add: []metric.AddOption{set}, record: []metric.RecordOption{set}}
}

func (s series) count(c metric.Int64Counter, n int64) { c.Add(context.Background(), n, s.add...) }

func (s series) observe(h metric.Float64Histogram, v float64) {
	h.Record(context.Background(), v, s.record...)
}

// memo keeps what build makes of each key. Keys hold only bounded names.
type memo[K comparable, V any] struct {
	build func(K) V
	mu    sync.RWMutex
	made  map[K]V
}

func newMemo[K comparable, V any](build func(K) V) *memo[K, V] {
	return &memo[K, V]{build: build, made: map[K]V{}}
}

func (m *memo[K, V]) of(key K) V {
	m.mu.RLock()
	v, ok := m.made[key]
	m.mu.RUnlock()
	if !ok {
		v = m.build(key)
		m.mu.Lock()
		defer m.mu.Unlock()
		if len(m.made) < maxSeries {
			m.made[key] = v
		}
	}
	return v
}

// must is for instruments, which the SDK refuses only for a malformed name or buckets out of order.
func must[T any](v T, err error) T {
	if err != nil {
		panic("telemetry: " + err.Error())
	}
	return v
}

func (t *Telemetry) counter(name, unit, help string) metric.Int64Counter {
	return must(t.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(help)))
}

func (t *Telemetry) histogram(name, unit, help string, bounds []float64) metric.Float64Histogram {
	return must(t.meter.Float64Histogram(name, metric.WithUnit(unit), metric.WithDescription(help), metric.WithExplicitBucketBoundaries(bounds...)))
}
