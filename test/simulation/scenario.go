package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/traces"
	"github.com/weir/weir/priority"
)

const (
	day = 24 * time.Hour
	// A call takes firstToken, and perToken for each token of output.
	firstToken, perToken = 300 * time.Millisecond, 15 * time.Millisecond
	usersOfApp           = 8
	// canary sends a trickle to a model that never fails and has no limit, beside a tenant that is always
	// over its own. Nothing but a want of workers, leader or budget store may keep it waiting.
	canary = "canary"
)

// stream is a share of the traffic.
type stream struct {
	tenant, route string
	tier          priority.Tier
	share         float64
}

func streams() []stream {
	return []stream{
		{"acme", "chat", priority.Interactive, 0.08}, {"acme", "chat", priority.Standard, 0.15}, {"acme", "chat", priority.Batch, 0.15},
		{"globex", "chat", priority.Standard, 0.12}, {"globex", "local", priority.Interactive, 0.04}, {"globex", "local", priority.Batch, 0.10},
		{"app", "chat", priority.Interactive, 0.10}, {"thrifty", "chat", priority.Batch, 0.08}, {"metered", "claude", priority.Standard, 0.08},
		{"flooder", "spare", priority.Interactive, 0.07}, {canary, "spare", priority.Standard, 0.03},
	}
}

func patience(tier priority.Tier) time.Duration {
	return [priority.Tiers]time.Duration{time.Minute, 10 * time.Minute, 30 * time.Minute}[tier]
}

const configTemplate = `
worker: {concurrency: %d}
queue: {max_jobs: %d}
providers:
  openai:
    type: openai
    keys: [{secret: key-1, account: east}, {secret: key-2, account: east}, {secret: key-3, account: west}]
  anthropic: {type: anthropic, keys: [{secret: key-4}]}
  vllm: {type: compatible, base_url: "http://vllm.invalid/v1"}
  spare: {type: compatible, base_url: "http://spare.invalid/v1"}
models:
  gpt: {provider: openai, price: {input: 2.5, output: 10}, accounts: {east: {limits: {tpm: %d}}}}
  claude: {provider: anthropic, price: {input: 3, output: 15}, limits: {rpm: %d}}
  local: {provider: vllm, price: {input: 0, output: 0}, limits: {concurrency: %d}}
  spare: {provider: spare, price: {input: 0, output: 0}, limits: {rpm: 100000000}}
routes:
  chat: {models: [gpt, claude]%s}
plans:
  user: {limits: {rpm: %d}}
tenants:
  acme: {key: simulated-key-of-acme, weight: 2}
  globex: {key: simulated-key-of-globex}
  canary: {key: simulated-key-of-canary}
  app: {key: simulated-key-of-app, users: {default_plan: user}}
  thrifty: {key: simulated-key-of-thrifty, limits: {usd_per_day: %.2f}}
  metered: {key: simulated-key-of-metered, limits: {tpm: %d, concurrency: %d}}
  flooder: {key: simulated-key-of-flooder, limits: {rpm: %d}}
`

// scenario is what a run is given: the traffic, Weir's config, and the limits that the providers enforce.
type scenario struct {
	options
	rows      []traces.Row
	pass      time.Duration // of the trace
	start     time.Duration // from midnight
	perMinute float64       // jobs, on average
	yaml      string
	cfg       *config.Config
	providers map[string]sim.Config // by model, for each of its accounts
}

// newScenario sizes every limit by the traffic, so that each binds at times whatever the rate.
func newScenario(o options) (*scenario, error) {
	s := &scenario{options: o}
	var err error
	if s.rows, err = loadRows(o); err != nil {
		return nil, fmt.Errorf("-trace %s: %w", o.trace, err)
	}
	n := len(s.rows)
	span := s.rows[n-1].At.Sub(s.rows[0].At)
	s.pass = span + span/time.Duration(n-1)
	s.duration = cmp.Or(s.duration, s.pass)

	var input, output, upFront float64 // the means
	largest := 0
	for _, r := range s.rows {
		input, output = input+float64(r.Input)/float64(n), output+float64(r.Output)/float64(n)
		upFront, largest = upFront+float64(max(r.Input, traces.MaxOutput))/float64(n), max(largest, r.Input)
	}
	random := rand.New(rand.NewPCG(o.seed, 2))
	perMinute := o.rate * float64(n) / s.pass.Minutes()
	s.perMinute = perMinute
	inFlight := perMinute * (firstToken.Minutes() + output*perToken.Minutes())
	room := perMinute * (1 + 0.4*random.Float64())
	count := func(v float64) int { return int(v) + 1 }
	tokens := func(v float64) int { return max(int(v), 2*(largest+traces.MaxOutput)) }

	// Weir is told one of gpt's limits and must learn the rest. It is told to use half of claude's requests.
	gpt, claudeRPM := tokens(0.32*room*upFront), count(0.25*room)
	s.providers = map[string]sim.Config{
		"gpt":    {Type: sim.OpenAI, Limits: sim.Limits{TPM: gpt, RPM: count(room)}},
		"claude": {Type: sim.Anthropic, Limits: sim.Limits{RPM: 2 * claudeRPM, ITPM: tokens(0.3 * room * input), OTPM: tokens(0.3 * room * output)}},
	}
	var spill string
	if random.IntN(2) == 0 {
		spill = ", spill_after: 20s"
	}
	dollars := max(1, 0.08*perMinute*min(s.duration, day).Minutes()*(2.5*input+10*output)/1e6*0.4)
	s.yaml = fmt.Sprintf(configTemplate,
		max(4, count(3*inFlight/float64(o.workers))), max(500, count(5*perMinute)),
		gpt, claudeRPM, count(0.16*inFlight*room/perMinute), spill, count(0.10*perMinute/usersOfApp),
		dollars, tokens(0.07*perMinute*(input+output)), count(0.1*inFlight), count(0.04*perMinute))
	// Half of the runs of under a day cross midnight.
	s.start = (day - time.Duration(random.Float64()*float64(min(2*s.duration, day)))).Truncate(time.Second)
	s.cfg, err = s.config()
	return s, err
}

func (s *scenario) config() (*config.Config, error) {
	return config.Parse("simulation.yaml", []byte(s.yaml), config.RoleServer, func(string) (string, bool) { return "", false })
}

func loadRows(o options) ([]traces.Row, error) {
	if o.trace == "" {
		return traces.Draw(o.seed), nil
	}
	data, err := os.ReadFile(o.trace)
	if err != nil {
		return nil, err
	}
	rows, err := traces.Parse(string(data))
	if err != nil {
		return nil, err
	}
	for i, r := range rows {
		if r.At.IsZero() || (i > 0 && r.At.Before(rows[i-1].At)) {
			return nil, fmt.Errorf("row %d needs a TIMESTAMP such as 2023-11-16 18:15:46.68, and none earlier than the row before", i+1)
		}
	}
	if rows[len(rows)-1].At.Sub(rows[0].At) < time.Second {
		return nil, errors.New("its rows must span a second or more")
	}
	return rows, nil
}

// arrival is when the k-th job comes. At a rate above 1, jobs fill the gaps between rows evenly, so the
// trace keeps its waves.
func (s *scenario) arrival(k uint64) time.Duration {
	position := float64(k) / s.rate
	whole, n := int(position), len(s.rows)
	at := func(i int) time.Duration { return time.Duration(i/n)*s.pass + s.rows[i%n].At.Sub(s.rows[0].At) }
	return at(whole) + time.Duration((position-float64(whole))*float64(at(whole+1)-at(whole)))
}
