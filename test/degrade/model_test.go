package degrade_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func TestOverflowGoesToTheSmallerModelAndTheRouteRecovers(t *testing.T) {
	r := setup{big: oneADay, steps: smaller}.start(t)
	news, err := r.Connect().SubscribeSync("weir.system.degrade")
	if err != nil {
		t.Fatal(err)
	}
	await := func(want string) {
		for {
			if msg, err := news.NextMsg(weirtest.Patience); err != nil {
				t.Fatalf("never heard %s: %v", want, err)
			} else if string(msg.Data) == want {
				return
			}
		}
	}
	r.want(r.call(hello()), "big")
	patient := r.Submit(hello(), `"priority":"interactive","degrade":"none","max_wait_seconds":500000`)
	r.want(r.call(hello()), "small", "model")
	r.want(r.call(hello(streamed)), "small", "model")
	r.wantError(r.call(hello(), "Weir-Degrade", "None"), http.StatusServiceUnavailable, "wait_too_long")
	r.wantError(r.call(hello(), "Weir-Priority", "standard"), http.StatusServiceUnavailable, "wait_too_long")
	r.wantError(r.call(hello(), "Weir-Degrade", "async"), http.StatusBadRequest, "none, model, feature")

	job := r.Await(r.Submit(hello(streamed), `"degrade":"model"`).ID)
	if !slices.Equal(job.Degraded, []string{"model"}) || job.ServedBy.Model != "small" || !gjson.GetBytes(job.Response, "weir").Exists() {
		t.Errorf("got %s", job.JSON())
	}
	if got := r.Do(http.MethodGet, "/v1/jobs/"+patient.ID, ""); got.Get("status").Str != string(jobs.Queued) {
		t.Errorf("a job that allows no step is %s", got.Body)
	}
	await(`{"route":"chat","step":"model","steps":["model"]}`)
	await(`{"route":"chat","step":"none","steps":[]}`)
}

func TestWorkThatWaitsLongerThanForetoldIsMoved(t *testing.T) {
	r := setup{big: oneAtATime, steps: "model: {use: [small], when: {wait: 700ms}}"}.start(t)
	r.want(r.call(hello()), "big") // so that calls are expected to be quick
	defer r.occupy()()
	r.want(r.call(hello()), "small", "model")
}

func TestASmallerModelTakesOverFromOneThatFails(t *testing.T) {
	r := setup{steps: smaller + template, more: "breaker: {cooldown: 1h}"}.start(t)
	r.provider.Inject(sim.Fault{Kind: sim.ServerError, Model: "big"})
	for range 4 {
		r.want(r.call(hello()), "small", "model")
	}
	r.provider.Inject(sim.Fault{Kind: sim.BadRequest, Message: "no such field", Calls: 1})
	r.wantError(r.call(hello()), http.StatusBadRequest, "no such field")
	r.provider.Inject(sim.Fault{Kind: sim.ServerError})
	r.want(r.call(hello()), "weir-template", "template")
}

func TestASmallerModelThatCannotHoldTheRequestIsNotUsed(t *testing.T) {
	r := setup{big: oneADay, small: "context_window: 100", steps: smaller + template}.start(t)
	r.want(r.call(hello()), "big")
	r.want(r.call(weirtest.Chat("chat", sim.Prompt(500, 5))), "weir-template", "template")
}

func TestASmallerModelIsNoWayRoundATenantsOwnLimit(t *testing.T) {
	r := setup{big: "limits: {rpm: 60000}", steps: "model: {use: [small], when: {wait: 500ms}}", more: "tenants: {acme: {key: acme-key, limits: {rps: 1}}}"}.start(t)
	r.Client = r.As("acme-key")
	r.want(r.call(hello()), "big") // an account paces its first calls, which is a wait for the model
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() { r.want(r.call(hello()), "big") })
	}
	calls.Wait()
}

func TestAFleetDegradesAndDefersThroughADispatcherThatDoesNotLead(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{})
	cluster := weirtest.NewFleet(t, setup{big: "limits: {rpm: 1}", steps: smaller + template}.yaml(provider))
	cluster.Dispatcher()
	cluster.Worker()
	r := rig{cluster.Dispatcher(), t, provider}
	r.want(r.call(hello()), "big")
	r.want(r.call(hello(streamed)), "small", "model")
	job := r.Job(r.call(hello(), "Prefer", "respond-async", "Weir-Degrade", "none"), http.StatusAccepted)
	if got := r.Do(http.MethodGet, "/v1/jobs/"+job.ID, ""); got.Get("status").Str != string(jobs.Queued) {
		t.Errorf("got %s", got.Body)
	}
}

const feature = "feature: {drop_tools: true, keep_turns: 1, max_tokens: 20, when: {wait: 2s}}"

func conversation() string {
	return `{"model":"chat","max_tokens":50,"tools":[{"type":"function","function":{"name":"f"}}],"messages":[{"role":"system","content":"Rules."},` +
		`{"role":"user","content":"` + sim.Prompt(3000, 5) + `"},{"role":"assistant","content":"Yes."},{"role":"user","content":"And?"}]}`
}

func TestATrimmedRequestFitsWhereTheWholeWouldWait(t *testing.T) {
	r := setup{big: "limits: {tpd: 5500}", steps: feature}.start(t)
	r.want(r.call(conversation(), "Weir-Degrade", "feature"), "big")
	r.wantError(r.call(conversation(), "Weir-Max-Wait", "1"), http.StatusServiceUnavailable, "wait_too_long") // with tools, the default is `model`
	r.want(r.call(conversation(), "Weir-Degrade", "feature"), "big", "feature")
	sent := r.provider.Requests()[1].Body
	if gjson.Get(sent, "messages.#.content").Raw != `["Rules.","And?"]` || gjson.Get(sent, "max_tokens").Int() != 20 || strings.Contains(sent, "tools") {
		t.Errorf("the provider got %.500s", sent)
	}
}

func TestNothingIsTrimmedForALimitOnCalls(t *testing.T) {
	r := setup{big: "limits: {rps: 1}", steps: strings.Replace(feature, "2s", "100ms", 1)}.start(t)
	for range 3 {
		r.want(r.call(conversation(), "Weir-Degrade", "feature"), "big")
	}
}

func TestMistakesInTheConfigAreNamed(t *testing.T) {
	for steps, want := range map[string]string{
		"model: {use: [smal]}":             `degrade.model.use[0]: no model is named "smal"`,
		"model: {use: [big]}":              "already in this route",
		"model: {}":                        "degrade.model.use: is required",
		"feature: {drop_tools: false}":     "takes nothing out",
		"feature: {drop_tools: maybe}":     "neither true nor false",
		"retrieved: ~":                     "write {}",
		"template: {}":                     "degrade.template.text: is required",
		"async: {when: {rate_429: 10}}":    "from 0 to 1",
		"retrieved: {when: {latency: 1s}}": "unknown key",
	} {
		_, err := config.Parse("weir.yaml", []byte(setup{steps: steps}.yaml(&weirtest.Provider{URL: "http://127.0.0.1/v1"})), config.RoleServer, os.LookupEnv)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", steps, err, want)
		}
	}
}
