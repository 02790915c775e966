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
	gpu := m.fullestGPU()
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
			sum, most = sum+value(series), max(most, value(series))
		}
		if m[name] != nil {
			break
		}
	}
	return sum, most
}

// fullestGPU is the greatest share of memory in use on any one GPU.
func (m metrics) fullestGPU() (share float64) {
	free := map[string]float64{}
	for _, series := range m["DCGM_FI_DEV_FB_FREE"].GetMetric() {
		free[labels(series)] = value(series)
	}
	for _, series := range m["DCGM_FI_DEV_FB_USED"].GetMetric() {
		if left, ok := free[labels(series)]; ok {
			share = max(share, value(series)/max(value(series)+left, 1))
		}
	}
	return share
}

func labels(series *dto.Metric) (text string) {
	for _, pair := range series.GetLabel() {
		text += pair.GetName() + "=" + pair.GetValue() + ","
	}
	return text
}

func value(series *dto.Metric) float64 {
	return series.GetGauge().GetValue() + series.GetCounter().GetValue() + series.GetUntyped().GetValue()
}
