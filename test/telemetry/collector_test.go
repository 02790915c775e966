package telemetry_test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector receives OTLP in both protocols.
type collector struct {
	overHTTP, overGRPC []string // the variables that point a process at it

	mu      sync.Mutex
	spans   []span
	metrics map[string]bool // "service name"
	raw     []byte
}

type span struct {
	*tracepb.Span
	service string
}

func valueOf(attributes []*commonpb.KeyValue, key string) string {
	for _, a := range attributes {
		if n, ok := a.Value.Value.(*commonpb.AnyValue_IntValue); ok && a.Key == key {
			return strconv.FormatInt(n.IntValue, 10)
		} else if a.Key == key {
			return a.Value.GetStringValue()
		}
	}
	return ""
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*collector
}

func (c traceReceiver) Export(_ context.Context, r *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, r.String()...)
	for _, process := range r.ResourceSpans {
		for _, scope := range process.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, span{s, valueOf(process.Resource.Attributes, "service.name")})
			}
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricReceiver struct {
	metricservice.UnimplementedMetricsServiceServer
	*collector
}

func (c metricReceiver) Export(_ context.Context, r *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, r.String()...)
	for _, process := range r.ResourceMetrics {
		for _, scope := range process.ScopeMetrics {
			for _, m := range scope.Metrics {
				c.metrics[valueOf(process.Resource.Attributes, "service.name")+" "+m.Name] = true
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

func newCollector(t *testing.T) *collector {
	c := &collector{metrics: map[string]bool{}}
	traces, metrics := traceReceiver{collector: c}, metricReceiver{collector: c}
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		spans, points := &traceservice.ExportTraceServiceRequest{}, &metricservice.ExportMetricsServiceRequest{}
		switch {
		case err != nil: // the sender was stopped
		case r.URL.Path == "/v1/traces" && proto.Unmarshal(body, spans) == nil:
			_, _ = traces.Export(r.Context(), spans)
		case r.URL.Path == "/v1/metrics" && proto.Unmarshal(body, points) == nil:
			_, _ = metrics.Export(r.Context(), points)
		default:
			t.Errorf("what came to %s is not OTLP", r.URL.Path)
		}
	}))
	t.Cleanup(web.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	rpc := grpc.NewServer()
	traceservice.RegisterTraceServiceServer(rpc, traces)
	metricservice.RegisterMetricsServiceServer(rpc, metrics)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)

	const promptly = "OTEL_BSP_SCHEDULE_DELAY=50"
	c.overHTTP = []string{promptly, "OTEL_EXPORTER_OTLP_ENDPOINT=" + web.URL}
	c.overGRPC = []string{promptly, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}
	return c
}

func (c *collector) trace(id string) []span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.spans), func(s span) bool { return hex.EncodeToString(s.TraceId) != id })
}

// tree draws what is under a span: a line each, with its process and its error, sorted.
func tree(spans []span, parent, indent string) string {
	var branches []string
	for _, s := range spans {
		if hex.EncodeToString(s.ParentSpanId) == parent {
			line := strings.TrimSpace(s.Name + " @" + strings.TrimPrefix(s.service, "weir-") + " " + s.Status.GetMessage())
			branches = append(branches, "\n"+indent+line+tree(spans, hex.EncodeToString(s.SpanId), indent+"  "))
		}
	}
	slices.Sort(branches)
	return strings.Join(branches, "")
}
