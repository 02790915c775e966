package telemetry

import (
	"log/slog"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weir/weir/jobs"
)

func TestADrilledLineOfABatchHasAWholeTrace(t *testing.T) {
	tel, spans := start(t, false), tracetest.NewSpanRecorder()
	tel.startTraces(sdktrace.WithSpanProcessor(spans))
	c, root := newCall("acme", "chat"), tel.PartTrace()
	(&Attempt{Ticket: &c.ticket, Account: "default", Trace: root}).Drill(tel)
	tel.EndJob(root, &c.ticket.Spec, &jobs.Job{Status: jobs.Failed, Attempts: 1})

	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
		own, parent := span.SpanContext(), span.Parent()
		placed := parent.SpanID() == root.Span
		if span.Name() == jobSpan {
			placed = own.SpanID() == root.Span && !parent.IsValid()
		}
		if own.TraceID() != root.ID || !placed {
			t.Errorf("%s is %v, under %v", span.Name(), own, parent)
		}
	}
	if got := strings.Join(names, ", "); got != "weir wait, weir drill, weir job" {
		t.Errorf("the spans are %s", got)
	}
	page := scrape(tel)
	if !strings.Contains(page, `outcome="drill",route="chat"} 1`) || !strings.Contains(page, "weir_wait_seconds_count") || strings.Contains(page, "gen_ai") {
		t.Errorf("the metrics are\n%s", page)
	}
}

func TestOnlyAServerExports(t *testing.T) {
	clearEnv(t)
	t.Setenv("OTEL_TRACES_EXPORTER", "otlp")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:1") // no span is made, so nothing is sent
	for _, export := range []bool{false, true} {
		tel := must(Start(t.Context(), Options{Log: slog.New(slog.DiscardHandler), Export: export}))
		if tel.Close(); (tel.tracer != nil) != export {
			t.Errorf("with Export %v, the tracer is %v", export, tel.tracer)
		}
	}
}
