package breaker

import (
	"fmt"
	"io"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	// sustained is how long a gauge must stay past its threshold.
	sustained = 30 * time.Second
	// minQueries is the least that the prefix cache must be asked, in tokens, for a hit rate to mean anything.
	minQueries = 1000
)

// Gauges judges a self-hosted model by the Prometheus metrics of vLLM and DCGM. A threshold of zero is off.
type Gauges struct {
	KVCache, GPUMemory float64 // the most that may be in use, from 0 to 1
	PrefixHitRate      float64 // the least

	badSince      [3]time.Time
	hits, queries float64
}

// Judge reads one scrape, and gives the reason to trip the model's breaker, if there is one.
func (g *Gauges) Judge(now time.Time, scrape io.Reader) (string, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(scrape)
	if err != nil {
		return "", fmt.Errorf("read Prometheus metrics: %w", err)
	}
	m := metrics(parsed)
	_, kv := m.read("vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc")
	used, _ := m.read("DCGM_FI_DEV_FB_USED")
	free, _ := m.read("DCGM_FI_DEV_FB_FREE")
	gpu := used / max(used+free, 1)
	hitRate, measured := g.hitRate(m)

	var reason string
	for i, signal := range []struct {
		bad   bool
		name  string
		value float64
	}{
		{g.KVCache > 0 && kv > g.KVCache, "KV cache use", kv},
		{g.GPUMemory > 0 && gpu > g.GPUMemory, "GPU memory use", gpu},
		{measured && hitRate < g.PrefixHitRate, "the prefix cache's hit rate", hitRate},
	} {
		switch {
		case !signal.bad:
			g.badSince[i] = time.Time{}
		case g.badSince[i].IsZero():
			g.badSince[i] = now
		case now.Sub(g.badSince[i]) >= sustained:
			reason = fmt.Sprintf("%s is %.0f%%, and has been past its threshold for %s", signal.name, 100*signal.value, sustained)
		}
	}
	return reason, nil
}

// hitRate is taken since the last scrape, so that it says nothing of a model that gets no work.
func (g *Gauges) hitRate(m metrics) (rate float64, measured bool) {
	hits, _ := m.read("vllm:prefix_cache_hits_total", "vllm:gpu_prefix_cache_hits_total")
	queries, _ := m.read("vllm:prefix_cache_queries_total", "vllm:gpu_prefix_cache_queries_total")
	rate, measured = (hits-g.hits)/(queries-g.queries), queries-g.queries >= minQueries
	g.hits, g.queries = hits, queries
	return rate, measured
}

type metrics map[string]*dto.MetricFamily

// read gives the sum and the greatest of the series of the first name that is present.
func (m metrics) read(names ...string) (sum, most float64) {
	for _, name := range names {
		for _, series := range m[name].GetMetric() {
			v := series.GetGauge().GetValue() + series.GetCounter().GetValue() + series.GetUntyped().GetValue()
			sum, most = sum+v, max(most, v)
		}
		if m[name] != nil {
			break
		}
	}
	return sum, most
}
