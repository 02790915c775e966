package main

import (
	"context"
	"encoding/xml"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSpeedIsJudgedByTheBestYardstick(t *testing.T) {
	result := func(perSecond float64, latency time.Duration) pathResult {
		l := loadResult{perSecond: perSecond, p50: latency, p99: latency}
		return pathResult{one: l, some: l, many: l}
	}
	table := speedTable{
		bench:      quietBench(),
		yardsticks: map[role][]pathResult{direct: {result(1e4, 10)}, peer: {result(100, 110), result(900, 210)}},
		served:     map[string][]pathResult{"live-serve": {result(1000, 20)}},
	}
	live, fleet := path{role: weirLive}, path{role: weirLive, fleetOf: "live-serve"}
	for _, c := range []struct {
		path     path
		result   pathResult
		failures int
		want     string
	}{
		{live, result(3600, 60), 0, "yes"},
		{live, result(3599, 60), 0, "**no**"},
		{live, result(3600, 61), 0, "**no**"},
		{live, result(3600, 60), 1, "**no**"},
		{live, result(3600, 9), 0, "not judged"},
		{fleet, result(700, 500), 0, "yes"},
		{fleet, result(699, 500), 0, "**no**"},
		{path{role: weirJobs}, result(2700, 500), 0, "yes"},
		{path{role: weirJobs}, result(2699, 500), 0, "**no**"},
		{path{role: weirPublished}, result(1800, 60), 0, "not judged"},
	} {
		if got := table.judge(c.path, c.result, c.failures); got[2] != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAWaveTimesOneRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := natsCaller{t.Context(), func(ctx context.Context) error { return pause(ctx, 4*time.Second) }}
		if got, err := (load{clients: 40, newCaller: func() caller { return slow }}).wave(); err != nil || got.perSecond != 10 {
			t.Errorf("got %+v, %v; want 10 a second", got, err)
		}
	})
}

func TestListenersAreFoundByPort(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	found := func() bool {
		return slices.ContainsFunc(listenersOn(listener.Addr().String()), func(p *process) bool { return p.cmd.Process.Pid == os.Getpid() })
	}
	if !found() {
		t.Error("the listener was not found")
	}
	if listener.Close(); found() {
		t.Error("a closed listener was found")
	}
}

func TestChartScalesEachPanelToItsLongestBar(t *testing.T) {
	var svg struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	text := drawChart([]bar{{"1 KB", "slow", false, 100, 4 * time.Millisecond}, {"1 KB", "fast", true, 400, 2 * time.Millisecond}})
	if err := xml.Unmarshal([]byte(text), &svg); err != nil || len(svg.Bars) != 4 {
		t.Fatalf("%v in\n%s", err, text)
	}
	if b := svg.Bars; b[0].Width != 4*b[2].Width || 2*b[1].Width != b[3].Width {
		t.Errorf("got widths %v", b)
	}
}

func TestOutputIsAudited(t *testing.T) {
	f := fileOfLines{exchange: exchange{answer: "x"}, n: 2}
	line := func(id, text string) string {
		return `{"custom_id":"` + id + `","response":{"body":{"choices":[{"message":{"content":"` + text + `"}}]}}}` + "\n"
	}
	for second, good := range map[string]bool{line("0", "x"): true, line("0", "y"): false, line("1", "x"): false, line("2", "x"): false, "": false} {
		if err := f.audit(strings.NewReader(line("1", "x") + second)); (err == nil) != good {
			t.Errorf("%q: got %v", second, err)
		}
	}
}

func TestThirdsIgnoreTheStartAndASpike(t *testing.T) {
	if middle, last := laterThirds([]float64{1, 2, 3, 10, 11, 12, 13, 99, 14}); middle != 11 || last != 14 {
		t.Errorf("got %v and %v", middle, last)
	}
}
