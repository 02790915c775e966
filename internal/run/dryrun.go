package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
	"github.com/weir/weir/providers"
)

const (
	// ampleCap is the max_tokens that larger ones are compared with: twice the answer that Weir expects at first.
	ampleCap = 512
	// maxPools bounds the memory and the report for a file that names a new model on every line.
	maxPools = 1000
)

// pool is the lines that draw on one set of limits.
type pool struct {
	model    config.Model
	known    bool // to the config
	rule     budget.Rule
	accounts []*budget.Account
	limited  bool // some account has a configured limit

	load, trimmed budget.Load // trimmed has no max_tokens over ampleCap
	uncapped      int
	neverFit      int
	unpriced      bool
	cost, most    float64
}

// estimate adds up the lines that a run would send, on the meters that would admit them.
type estimate struct {
	*Options
	now      time.Time
	ledger   *budget.Ledger
	pools    []*pool
	byName   map[string]*pool
	bad      int
	firstBad *jobs.Error
}

// DryRun describes what a run would send, what it would cost and when it would finish. It calls
// nothing and keeps nothing. Output and Config are optional.
func DryRun(ctx context.Context, o Options, now time.Time) (string, error) {
	p, err := survey(ctx, o.Input, o.Model, func(*line) error { return nil })
	if err != nil {
		return "", err
	}
	defer p.close()
	if o.Output != "" {
		if err := markEarlier(p, &o); err != nil {
			return "", err
		}
	}
	var options budget.Options
	if o.Config != nil {
		options.BatchMaxShare = o.Config.Priorities.Batch.MaxShare
	}
	e := &estimate{Options: &o, now: now, ledger: budget.NewLedger(options), byName: map[string]*pool{}}
	if err := p.eachUnfinished(ctx, e.add); err != nil {
		return "", err
	}
	return e.report(p.count()), nil
}

func (e *estimate) add(s slot, l *line) error {
	if s.Bad {
		e.bad++
		e.firstBad = cmp.Or(e.firstBad, l.problem)
		return nil
	}
	// A route is taken to use its first model.
	model, known := config.Model{Name: l.shape.Model, Pool: l.shape.Model}, false
	if models := e.models(model.Name); len(models) > 0 {
		model, known = models[0], true
	}
	p := e.poolOf(model, known)
	if len(e.pools) > maxPools {
		return fmt.Errorf("the input names over %d models; check its \"model\" fields, or pass --model", maxPools)
	}
	size := l.shape.Size
	load := p.accounts[0].Load(size)
	p.load = p.load.Add(load)
	if price := cmp.Or(e.Price, model.Price); price == nil {
		p.unpriced = true
	} else {
		p.cost += price.Cost(budget.Usage{Input: size.Input, Output: int64(load.Output)})
		p.most += price.Cost(budget.Usage{Input: size.Input, Output: size.MaxOutput})
	}
	if size.MaxOutput == 0 && !size.NoOutput {
		p.uncapped++
	}
	if !e.fits(p, size) {
		p.neverFit++
	}
	size.MaxOutput = min(size.MaxOutput, ampleCap)
	p.trimmed = p.trimmed.Add(p.accounts[0].Load(size))
	return nil
}

func (e *estimate) poolOf(m config.Model, known bool) *pool {
	name := m.Provider + "/" + m.Pool
	if p := e.byName[name]; p != nil {
		return p
	}
	kind, accounts := providers.TypeOf(m.Name), []string{""}
	if known {
		provider := e.Config.Providers[m.Provider]
		kind, accounts = provider.Type, provider.Accounts()
	}
	p := &pool{model: m, known: known, rule: kind.Rule()}
	for _, account := range accounts {
		limits := m.LimitsFor(account)
		p.limited = p.limited || limits != budget.Limits{}
		p.accounts = append(p.accounts, e.ledger.Account(name+"/"+account, p.rule, limits))
	}
	e.byName[name], e.pools = p, append(e.pools, p)
	return p
}

func (e *estimate) fits(p *pool, size budget.Size) bool {
	for _, a := range p.accounts {
		if !e.ledger.Check(e.now, budget.Claim{Account: a, Size: size}).Never {
			return true
		}
	}
	return false
}

// duration is the seconds until the last of load has been admitted, and the limit that decides them.
func (e *estimate) duration(p *pool, load budget.Load) (seconds float64, limit budget.Kind) {
	forecast := func(a *budget.Account, load budget.Load) (float64, budget.Kind) {
		claim := budget.Claim{Account: a, Tier: int(priority.Batch), Size: budget.Size{NoOutput: true}}
		wait, _, kind := e.ledger.Forecast(e.now, claim, load, budget.Load{})
		return wait.Seconds(), kind
	}
	// Each account takes a share of the load that matches its speed.
	speeds, total := make([]float64, len(p.accounts)), 0.0
	for i, a := range p.accounts {
		alone, _ := forecast(a, load)
		speeds[i] = 1 / (alone + 60) // a bucket starts with a minute's worth
		total += speeds[i]
	}
	for i, a := range p.accounts {
		if wait, kind := forecast(a, load.Scale(speeds[i]/total)); wait > seconds {
			seconds, limit = wait, kind
		}
	}
	return seconds, limit
}

func (e *estimate) report(t tally) string {
	var b strings.Builder
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-8s%s\n", label, fmt.Sprintf(format, args...))
	}
	row("Lines", "%s to send, %s already finished, %s bad", count(t[unfinished]-e.bad), count(t[succeeded]+t[failed]), count(e.bad))
	if e.firstBad != nil {
		row("", "%s", printable(e.firstBad.Message))
	}
	all := pool{limited: true}
	var longest float64
	for _, p := range e.pools {
		if e.Config != nil && !p.known {
			row("Unknown", "%s would fail: the config has no model or route %.80q", lines(int(p.load.Requests)), p.model.Name)
			continue
		}
		seconds, limit := e.duration(p, p.load)
		fmt.Fprintf(&b, "\n%s\n", printable(p.model.Name))
		row("Tokens", "about %s input and %s output, in %s", count(p.load.Input), count(p.load.Output), lines(int(p.load.Requests)))
		row("Cost", "%s", p.costText())
		row("Time", "%s", p.timeText(seconds, limit))
		if waste := e.wasteText(p, seconds); waste != "" {
			row("Waste", "%s", waste)
		}
		if p.neverFit > 0 {
			row("Too big", "%s would not fit in the limit even alone", lines(p.neverFit))
		}
		all.load, all.cost, all.most, all.uncapped = all.load.Add(p.load), all.cost+p.cost, all.most+p.most, all.uncapped+p.uncapped
		all.unpriced, all.limited, longest = all.unpriced || p.unpriced, all.limited && p.limited, max(longest, seconds)
	}
	if all.load.Requests == 0 {
		return b.String()
	}
	b.WriteString("\n")
	row("Total", "%s", all.costText())
	if longest = max(longest, e.underGlobalLimits(&all)); all.limited {
		row("Finish", "in about %s, at %s", span(longest), e.now.Add(time.Duration(longest*float64(time.Second))).Format("15:04 on Mon 2 Jan"))
	} else {
		row("Finish", "unknown")
	}
	if all.load.Output > 0 {
		fmt.Fprintf(&b, "Answers are taken to average %s tokens. Nothing was sent.\n", count(all.load.Output/all.load.Requests))
	}
	return b.String()
}

// underGlobalLimits is the seconds that the config's top-level limits need for all of the lines.
func (e *estimate) underGlobalLimits(all *pool) float64 {
	if e.Config == nil {
		return 0
	}
	perMillion := all.cost / (all.load.Input + all.load.Output) * 1e6
	claim := budget.Claim{Tier: int(priority.Batch), Size: budget.Size{NoOutput: true}, Price: budget.Price{Input: perMillion, Output: perMillion}}
	wait, _, _ := e.ledger.Quota(budget.Global, "", e.Config.Limits, 0).Forecast(e.now, claim, all.load, budget.Load{})
	return wait.Seconds()
}

func (p *pool) costText() string {
	switch {
	case p.unpriced:
		return "unknown: pass --price, or set a price in the config"
	case p.uncapped > 0:
		return fmt.Sprintf("about %s; no ceiling, with no max_tokens on %s", usd(p.cost), lines(p.uncapped))
	case p.most > p.cost:
		return fmt.Sprintf("about %s; %s if every answer reaches its max_tokens", usd(p.cost), usd(p.most))
	}
	return "about " + usd(p.cost)
}

func (p *pool) timeText(seconds float64, limit budget.Kind) string {
	switch {
	case !p.limited:
		return "unknown: no limits are configured, and a run learns them from the provider"
	case limit == "":
		return "no wait: every line fits in the limits at once"
	}
	return fmt.Sprintf("about %s, bound by %s", span(seconds), limit)
}

// wasteText says what max_tokens costs at a provider that charges it on arrival.
func (e *estimate) wasteText(p *pool, seconds float64) string {
	waste := p.load.UpFront - p.trimmed.UpFront
	if p.rule.Charge != budget.LargerUpFront && p.rule.Charge != budget.SumUpFront || waste < 1 {
		return ""
	}
	text := fmt.Sprintf("max_tokens is charged up front: if answers fit in %d, it wastes %s of %s tokens of quota (%.0f%%)",
		ampleCap, count(waste), count(p.load.UpFront), 100*waste/p.load.UpFront)
	if trimmed, _ := e.duration(p, p.trimmed); p.limited && trimmed < seconds {
		text += fmt.Sprintf("\n%8swith max_tokens %d the time is about %s", "", ampleCap, span(trimmed))
	}
	return text
}
