package control

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Tally is what the leader has counted of one drill. It is stored as it grows, so that the next leader goes on from it.
type Tally struct {
	Drill    string `json:"drill"`
	Injected int64  `json:"injected"` // attempts failed on purpose
	Before   Period `json:"before"`
	During   Period `json:"during"`
	Final    bool   `json:"final"`
}

// Clone gives a copy that shares nothing with t.
func (t Tally) Clone() Tally {
	for _, p := range []*Period{&t.Before, &t.During} {
		p.ServedBy, p.Latency = maps.Clone(p.ServedBy), maps.Clone(p.Latency)
	}
	return t
}

// Request is how one job or live call ended.
type Request struct {
	Model   string // that answered; empty if none did
	Latency time.Duration
	CostUSD float64
}

// Period sums up requests.
type Period struct {
	Failed   int64            `json:"failed"`
	CostUSD  float64          `json:"cost_usd"`
	ServedBy map[string]int64 `json:"served_by"`
	Latency  map[int]int64    `json:"latency"` // answers, by the power of growth that their milliseconds are under
}

// growth is the ratio between one bucket of latency and the next.
const growth = 1.02

// Add counts a request.
func (p *Period) Add(r Request) {
	if r.Model == "" {
		p.Failed++
		return
	}
	if p.ServedBy == nil || p.Latency == nil {
		p.ServedBy, p.Latency = map[string]int64{}, map[int]int64{}
	}
	p.CostUSD += r.CostUSD
	p.ServedBy[r.Model]++
	p.Latency[int(math.Ceil(math.Log(max(1, 1000*r.Latency.Seconds()))/math.Log(growth)))]++
}

// Figures is a period as an operator reads it. Latency and cost are of the requests that were answered.
type Figures struct {
	Requests          int64            `json:"requests"`
	Failed            int64            `json:"failed"`
	ErrorRate         float64          `json:"error_rate"`
	P99Seconds        float64          `json:"p99_seconds"`
	CostUSD           float64          `json:"cost_usd"`
	CostPerRequestUSD float64          `json:"cost_per_request_usd"`
	ServedBy          map[string]int64 `json:"served_by"`
}

// Figures works out p's rates.
func (p *Period) Figures() Figures {
	f := Figures{Failed: p.Failed, CostUSD: p.CostUSD, ServedBy: map[string]int64{}}
	var answered int64
	for model, n := range p.ServedBy {
		f.ServedBy[model], answered = n, answered+n
	}
	f.Requests = answered + p.Failed
	f.ErrorRate, f.CostPerRequestUSD = float64(p.Failed)/float64(max(1, f.Requests)), p.CostUSD/float64(max(1, answered))
	rank := answered - answered/100
	for _, bucket := range slices.Sorted(maps.Keys(p.Latency)) {
		if rank -= p.Latency[bucket]; rank <= 0 {
			f.P99Seconds = math.Round(math.Pow(growth, float64(bucket))) / 1000
			break
		}
	}
	return f
}
