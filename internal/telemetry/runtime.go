package telemetry

import (
	"context"
	"runtime/metrics"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/resource"
)

// watchRuntime reports on the process, and on the Go runtime under OpenTelemetry's names.
func (t *Telemetry) watchRuntime(process *resource.Resource) {
	service, _ := process.Set().Value("service.name")
	version, _ := process.Set().Value("service.version")
	identity := metric.WithAttributes(attribute.String("service", service.AsString()), attribute.String("version", version.AsString()))
	must(t.meter.Int64ObservableGauge("weir.info", metric.WithDescription("1 in each of Weir's processes."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(1, identity)
			return nil
		})))
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	from := func(value func() int64) metric.Int64ObservableOption {
		return metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(value())
			return nil
		})
	}
	level := func(name, unit, help string, value func() int64) {
		must(t.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(help), from(value)))
	}
	total := func(name, unit, help, source string) {
		must(t.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help), from(func() int64 { return read(source) })))
	}
	level("go.goroutine.count", "{goroutine}", "Live goroutines.", func() int64 { return read("/sched/goroutines:goroutines") })
	level("go.processor.limit", "{thread}", "GOMAXPROCS.", func() int64 { return read("/sched/gomaxprocs:threads") })
	level("go.memory.gc.goal", "By", "Heap size that the next collection aims at.", func() int64 { return read("/gc/heap/goal:bytes") })
	level("go.memory.live", "By", "Heap that the last collection found in use.", func() int64 { return read("/gc/heap/live:bytes") })
	level("go.memory.used", "By", "Memory that the runtime has mapped and not given back.", func() int64 {
		return read("/memory/classes/total:bytes") - read("/memory/classes/heap/released:bytes")
	})
	total("go.memory.allocated", "By", "Bytes allocated on the heap.", "/gc/heap/allocs:bytes")
	total("go.memory.gc.cycles", "{gc_cycle}", "Garbage collections.", "/gc/cycles/total:gc-cycles")
}
