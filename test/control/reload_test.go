package control_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func reload(t *testing.T, p *weirtest.Process, yaml string) {
	t.Helper()
	if state := p.Reload(yaml); state.Refused != nil || state.NeedsRestart != nil {
		t.Fatalf("not all in force: %+v %v", state.Refused, state.NeedsRestart)
	}
}

func TestWorkCarriesOnUnderNewLimitsAndKeys(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	const yaml = "models: {m: {provider: sim, limits: {concurrency: %d}}}\nadmin_key: %s\ntenants: {a: {key: %s}}\n"
	p := weirtest.Serve(t, u.provider("{secret: old}")+fmt.Sprintf(yaml, 1, adminKey, "a"))
	stream := later(p.As("a"), ask("m", "slow", `"stream":true`))
	u.awaitSlow(t)
	job, held := p.As("a").Submit(ask("m", "job")), later(p.As("a"), ask("m", "held"))
	awaitWaiting(t, p, 2)

	reload(t, p, u.provider("{secret: new}")+fmt.Sprintf(yaml, 2, "boss", "z"))
	completes(t, p.As("z"), job.ID, "m")
	expect(t, held(), http.StatusOK)
	u.release()
	expect(t, stream(), http.StatusOK, "[DONE]")
	if stats := u.Stats(); stats.Calls != 3 || stats.ByKey["old"].Calls != 1 || stats.ByKey["new"].Calls != 2 {
		t.Errorf("want one call with the old key and two with the new, got %+v", stats.ByKey)
	}
	expect(t, call(p.As("a"), ask("m", "x")), http.StatusUnauthorized)
	expect(t, operate(p, http.MethodGet, "/config", ""), http.StatusUnauthorized)
	expect(t, p.As("boss").Do(http.MethodGet, "/admin/v1/config", ""), http.StatusOK, `"reloads":1`)
}

func TestWhatIsSpentStaysSpent(t *testing.T) {
	t.Parallel()
	const model = "models: {m: {provider: sim, limits: {rpd: %d}}}\nadmin_key: operator\ntenants: {a: {key: a}}\n"
	const plan = "models: {m: {provider: sim}}\nplans: {p: {limits: {rpm: %d}}}\nadmin_key: operator\ntenants: {a: {key: a, plan: p}}\n"
	for name, yaml := range map[string]string{"a model's bucket": model, "a plan's": plan} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUpstream(t)
			p := weirtest.Serve(t, u.provider("{secret: k}")+fmt.Sprintf(yaml, 1))
			a := p.As("a")
			expect(t, call(a, ask("m", "first")), http.StatusOK)
			reload(t, p, u.provider("{secret: k}")+fmt.Sprintf(yaml, 1)+"routes: {chat: {models: [m]}}\n")
			job := a.Submit(ask("chat", "second"), `"max_wait_seconds":200000`)
			if job.Wait == nil || job.Wait.ExpectedSeconds < 10 {
				t.Fatalf("the reload has refilled the limit: %s", job.JSON())
			}
			reload(t, p, u.provider("{secret: k}")+fmt.Sprintf(yaml, 1000)+"routes: {chat: {models: [m]}}\n")
			completes(t, a, job.ID, "m")
		})
	}
}

func TestJobsOfARemovedRoute(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	base := u.provider("{secret: k}") + twoTenants
	p := weirtest.Serve(t, base+"models: {x: {provider: sim}, y: {provider: sim}, z: {provider: sim}}\nroutes: {both: {models: [x, y]}, lone: {models: [x]}, moved: {models: [x]}}\n")
	a := p.As("a")
	expect(t, operate(p, http.MethodPost, "/pause", `{"tenant":"a"}`), http.StatusOK)
	both, lone, moved := a.Submit(ask("both", "both")), a.Submit(ask("lone", "lone")), a.Submit(ask("moved", "moved"))

	reload(t, p, base+"models: {y: {provider: sim}, z: {provider: sim}}\nroutes: {moved: {models: [z]}}\n")
	expect(t, operate(p, http.MethodPost, "/resume", `{"tenant":"a"}`), http.StatusOK)
	completes(t, a, both.ID, "y")
	completes(t, a, moved.ID, "z")
	expect(t, call(a, ask("both", "new")), http.StatusNotFound)
	expect(t, a.Do(http.MethodGet, "/v1/jobs/"+lone.ID, ""), http.StatusOK, `"queued"`, string(jobs.RouteRemoved))
	awaitWaiting(t, p, 1)

	reload(t, p, base+"models: {y: {provider: sim}}\nroutes: {lone: {models: [y]}}\n")
	completes(t, a, lone.ID, "y")
}

func TestJobsOfARemovedRouteOutlastTheirLeader(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	base := u.provider("{secret: k}") + twoTenants + "models: {x: {provider: sim}, y: {provider: sim}}\n"
	c := weirtest.NewCluster(t, base+"routes: {chat: {models: [x]}}\n")
	p := c.Serve()
	expect(t, operate(p, http.MethodPost, "/pause", `{"tenant":"a"}`), http.StatusOK)
	job := p.As("a").Submit(ask("chat", "one"))
	p.Stop(0)

	c.YAML = base
	p = c.Serve()
	a := p.As("a")
	expect(t, operate(p, http.MethodPost, "/resume", `{"tenant":"a"}`), http.StatusOK)
	reload(t, p, base+"routes: {other: {models: [x]}}\n")
	expect(t, a.Do(http.MethodGet, "/v1/jobs/"+job.ID, ""), http.StatusOK, `"queued"`, string(jobs.RouteRemoved))
	awaitWaiting(t, p, 1)

	reload(t, p, base+"routes: {chat: {models: [y]}}\n")
	completes(t, a, job.ID, "y")
}

func TestProcessesThatReloadAtDifferentMoments(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	const models = "models: {m: {provider: sim}}\n" + twoTenants
	c := weirtest.NewFleet(t, u.provider("{secret: of-red, account: red}, {secret: of-blue, account: blue}")+models)
	leader, behind := c.Dispatcher(), c.Worker()
	a := leader.As("a")

	// To the leader, the first key is now blue's. To the worker it is still red's.
	reload(t, leader, u.provider("{secret: of-blue, account: blue}")+models)
	completes(t, a, a.Submit(ask("m", "one")).ID, "m")
	if keys := u.Stats().ByKey; keys["of-blue"].Calls != 1 || len(keys) != 1 {
		t.Errorf("blue's quota was reserved, and the calls were %+v", keys)
	}

	// The worker that is behind has the most free slots, and so would get every ticket.
	c.YAML = u.provider("{secret: of-blue, account: blue}") + "models: {m: {provider: sim}, fresh: {provider: sim}}\nworker: {concurrency: 2}\n" + twoTenants
	reload(t, leader, c.YAML)
	job := a.Submit(ask("fresh", "two"))
	c.Worker()
	completes(t, a, job.ID, "fresh")
	if job = a.Await(job.ID); job.Attempts != 1 {
		t.Errorf("tickets that were given back count as attempts: %s", job.JSON())
	}

	behind.Reload(c.YAML + "nonsense: 1\n")
	weirtest.Eventually(t, "the worker's refusal is shown", func() bool {
		states := operate(leader, http.MethodGet, "/config", "")
		return states.Get("data.#").Int() == 3 && strings.Contains(states.Get(`data.#(role=="worker")#.refused`).Raw, "nonsense")
	})
}

func TestWhatAReloadCannotDo(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	base := u.provider("{secret: k}") + "models: {m: {provider: sim}}\n"
	p := weirtest.Serve(t, base+twoTenants)
	for yaml, want := range map[string]string{base + "admin_key: operator\n": "no key", base + twoTenants + "routes: {r: {models: [n]}}\n": `no model is named \"n\"`} {
		p.Reload(yaml)
		expect(t, operate(p, http.MethodGet, "/config", ""), http.StatusOK, want, `"reloads":0`)
		expect(t, call(p.Client, ask("m", "x")), http.StatusUnauthorized)
	}
	changed := base + "admin_key: operator\ntenants: {a: {key: a}, c: {key: c}}\nlisten: 0.0.0.0:1\nbreaker: {failures: 9}\n"
	for range 2 {
		if state := p.Reload(changed); state.Refused != nil || !slices.Equal(state.NeedsRestart, []string{"listen", "breaker.failures"}) {
			t.Errorf("got %+v", state)
		}
	}
	expect(t, call(p.As("b"), ask("m", "x")), http.StatusUnauthorized)
	expect(t, call(p.As("c"), ask("m", "x")), http.StatusOK)
	reload(t, p, base+twoTenants)
}

func TestServeFollowsItsFileAndSignals(t *testing.T) {
	t.Parallel()
	u, dir := newUpstream(t), t.TempDir()
	file := filepath.Join(dir, "weir.yaml")
	save := func(models string) {
		yaml := u.provider("{secret: k}") + twoTenants + fmt.Sprintf("data_dir: %q\nmodels: {%s}\n", filepath.Join(dir, "data"), models)
		if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("m: {provider: sim}")
	cmd := program(t, "serve", "--listen", "127.0.0.1:0", "-c", file)
	log, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_, _ = io.Copy(io.Discard, log)
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	}()
	lines := bufio.NewScanner(log)
	after := func(text string) string {
		for lines.Scan() {
			if _, rest, ok := strings.Cut(lines.Text(), text); ok {
				return rest
			}
		}
		t.Fatalf("the log ended without %q", text)
		return ""
	}
	url := after("msg=listening url=")

	save("m: {provider: simm}")
	contains(t, after("is refused"), "did you mean")
	contains(t, weir(t, 2, "check", "--server", url), "has refused", "did you mean")
	save("m: {provider: sim}, n: {provider: sim}")
	after("is reloaded")
	_ = cmd.Process.Signal(syscall.SIGHUP)
	after("is reloaded")
	if state := gjson.Get(weir(t, 0, "check", "--server", url, "--json"), "data.0"); state.Get("reloads").Int() != 2 {
		t.Errorf("got %s", state.Raw)
	}
	contains(t, weir(t, 0, "pause", "n", "--server", url), "route n")
}

func TestNoWorkIsLostOrRepeatedWhileConfigsChurn(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	const steps = "degrade: {model: {use: [%s], when: {depth: 2}}, feature: {max_tokens: %d, when: {depth: 3}}}"
	const limits = "{provider: sim, limits: {concurrency: 2}}"
	configs := []string{
		u.provider("{secret: k}") + "models: {x: &m " + limits + ", y: *m, z: *m}\nroutes: {chat: {models: [x], " + fmt.Sprintf(steps, "y, z", 8) + "}}\n",
		u.provider("{secret: j, account: other}, {secret: k}") + "models: {y: &m " + limits + ", w: *m}\nroutes: {chat: {models: [w, y], spill_after: 10ms}}\n",
		u.provider("{secret: j, account: other}") + "models: {x: &m " + limits + ", z: *m}\nroutes: {chat: {models: [z], " + fmt.Sprintf(steps, "x", 99) + "}}\n",
	}
	p := weirtest.Serve(t, configs[0]+twoTenants)
	var ids []string
	for i := range 120 {
		ids = append(ids, p.As("a").Submit(ask("chat", fmt.Sprint(i)), `"priority":"interactive"`, fmt.Sprintf(`"session":"s%d"`, i%5)).ID)
		if i%10 == 9 {
			reload(t, p, configs[(i/10+1)%len(configs)]+twoTenants)
			expect(t, operate(p, http.MethodGet, "/status", ""), http.StatusOK)
		}
	}
	for _, id := range ids {
		if job := p.As("a").Await(id); job.Status != jobs.Completed {
			t.Errorf("got %s", job.JSON())
		}
	}
	if stats := u.Stats(); stats.Calls != len(ids) || len(stats.ByTag) != len(ids) {
		t.Errorf("%d jobs made these calls: %v", len(ids), stats.ByTag)
	}
}
