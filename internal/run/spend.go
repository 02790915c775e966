package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/jobs"
)

// uncappedOutput stands for the worst case of a request that sets no max_tokens.
const uncappedOutput = 32768

// ParsePrice reads "INPUT,OUTPUT", in USD per million tokens.
func ParsePrice(text string) (*budget.Price, error) {
	input, output, _ := strings.Cut(text, ",")
	var prices [2]float64
	for i, part := range []string{input, output} {
		price, err := strconv.ParseFloat(strings.TrimSpace(part), 64)
		if err != nil || math.IsNaN(price) || price < 0 || price > 1e9 {
			return nil, fmt.Errorf("--price takes the USD per million input and output tokens, such as 2.50,10, not %.40q", text)
		}
		prices[i] = price
	}
	return &budget.Price{Input: prices[0], Output: prices[1]}, nil
}

// models lists the configured models that may answer a request for name.
func (o *Options) models(name string) []config.Model {
	if o.Config == nil {
		return nil
	}
	route, _ := o.Config.Route(name)
	models := make([]config.Model, len(route.Models))
	for i, name := range route.Models {
		models[i], _ = o.Config.Model(name)
	}
	return models
}

// ceiling is the most that any model which may answer for name charges, and whether that is known.
func (o *Options) ceiling(name string) (p budget.Price, known bool) {
	if o.Price != nil {
		return *o.Price, true
	}
	models := o.models(name)
	for _, m := range models {
		if m.Price == nil {
			return p, false
		}
		p.Input, p.Output = max(p.Input, m.Price.Input, m.Price.CacheWrite), max(p.Output, m.Price.Output)
	}
	return p, len(models) > 0
}

// checkPrice refuses a run whose cap could not be kept for this line.
func (o *Options) checkPrice(l *line) error {
	if o.MaxUSD == 0 {
		return nil
	}
	name := l.shape.Model
	if _, known := o.ceiling(name); known || o.Server == "" && len(o.models(name)) == 0 {
		return nil // a line for a model that does not exist fails unpaid
	}
	return fmt.Errorf("--max-usd needs the price of %.80q; pass --price INPUT,OUTPUT in USD per million tokens, or set the model's price in the config", name)
}

// stake is the room that a line needs under the cap, in USD.
type stake struct {
	worst float64
	alone float64 // when no other line is in flight; less than worst when that is only a guess
}

func (o *Options) stakeOf(l *line) stake {
	price, _ := o.ceiling(l.shape.Model)
	size := l.shape.Size
	// Input is an estimate, so leave room for a tokenizer that counts twice as many.
	use := budget.Usage{Input: 2 * size.Input, Output: size.MaxOutput}
	s := stake{worst: price.Cost(use), alone: price.Cost(use)}
	if size.MaxOutput == 0 && !size.NoOutput {
		use.Output = uncappedOutput
		s.worst = price.Cost(use)
	}
	return s
}

// costOf is what an ended job cost. worst stands in when a cap depends on it and nothing tells.
func (o *Options) costOf(job *jobs.Job, worst float64) float64 {
	if o.Price == nil && job.CostUSD > 0 || job.Status != jobs.Completed {
		return job.CostUSD
	}
	price, known := o.ceiling(job.ServedBy.Model)
	var use budget.Usage
	if known {
		for name, count := range gjson.GetBytes(job.Response, "usage").All() {
			switch name.Str {
			case "prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens":
				use.Input += count.Int()
			case "completion_tokens", "output_tokens":
				use.Output += count.Int()
			}
		}
	}
	if use == (budget.Usage{}) {
		return cmp.Or(job.CostUSD, worst)
	}
	return price.Cost(use)
}

// purse keeps what has been spent, and the worst cases of the lines in flight, within a cap.
type purse struct {
	limit float64
	spent func() float64
	freed chan struct{} // holds one signal

	mu    sync.Mutex
	held  float64
	lines int
}

// reserve waits until s fits, and fails if it never will. One goroutine calls it.
func (p *purse) reserve(ctx context.Context, s stake) error {
	for {
		p.mu.Lock()
		spent, alone := p.spent(), p.lines == 0
		fits := spent+p.held+s.worst <= p.limit || alone && spent+s.alone <= p.limit
		if fits {
			p.held += s.worst
			p.lines++
		}
		p.mu.Unlock()
		switch {
		case fits:
			return nil
		case alone:
			return fmt.Errorf("%s is spent and the next line could cost %s more, over --max-usd %v; raise it", usd(spent), usd(s.alone), p.limit)
		}
		select {
		case <-p.freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// release comes after the line's real cost has been counted as spent.
func (p *purse) release(s stake) {
	p.mu.Lock()
	p.held -= s.worst
	p.lines--
	p.mu.Unlock()
	select {
	case p.freed <- struct{}{}:
	default:
	}
}
