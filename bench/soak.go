package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	soakRetention = 2 * time.Minute
	soakSamples   = 180
	soakGrowth    = 0.1
)

// gauge is something that must level off.
type gauge struct {
	title string
	unit  float64 // 1e6 for megabytes
	read  func(*deployment) (float64, error)
}

func gauges() []gauge {
	return []gauge{
		{"Resident MB", 1e6, func(d *deployment) (float64, error) { return float64(residentKB(d.servers) << 10), nil }},
		{"Live heap MB", 1e6, func(d *deployment) (float64, error) { return d.metric("go_memory_live_bytes") }},
		{"Goroutines", 1, func(d *deployment) (float64, error) { return d.metric("go_goroutine_count") }},
		{"Redis keys", 1, (*deployment).redisKeys},
		{"Disk MB", 1e6, (*deployment).diskBytes},
	}
}

func (b *bench) soak(ctx context.Context) {
	scenarios := b.onBothShapes("soak", "soak", b.soakFor+10*time.Minute, measureSoak)
	if scenarios == nil {
		return
	}
	b.text("## Soak")
	b.text("For %v, with `retention` %v, each deployment gets %d requests a second. %s "+
		"Each figure is the median of its samples in the middle third of the run, and then in the last. "+
		"Resident memory includes NATS and Redis; heap and goroutines are the sums of Weir's processes. Target: none grows by over %g%%.",
		b.soakFor, soakRetention, mixRate, mixText, 100*soakGrowth)
	header := []string{"Scenario", "Jobs", "Results", "Webhooks", "Live calls", "Errors"}
	for _, g := range gauges() {
		header = append(header, g.title)
	}
	b.table(append(header, "Met"), b.measureAll(ctx, len(scenarios), scenarios))
}

func measureSoak(s *site, h shape) ([]string, error) {
	m, err := s.deployMix(h)
	if err != nil {
		return nil, err
	}
	var series [][]float64
	group, ctx := errgroup.WithContext(s.ctx)
	group.Go(func() error { return m.run(ctx, s.soakFor) })
	group.Go(func() (err error) {
		series, err = m.sample(ctx, h)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	cells, err := m.settle()
	level := true
	for i, g := range gauges() {
		middle, last := laterThirds(series[i])
		if level = level && last <= (1+soakGrowth)*middle; last == 0 {
			cells = append(cells, blank)
		} else {
			cells = append(cells, fmt.Sprintf("%.0f, then %.0f (%+.1f%%)", middle/g.unit, last/g.unit, 100*(last/middle-1)))
		}
	}
	return append(cells, s.verdict(level && err == nil)), err
}

// sample reads every gauge at even steps of the soak.
func (d *deployment) sample(ctx context.Context, h shape) ([][]float64, error) {
	series, began := make([][]float64, len(gauges())), time.Now()
	for n := 1; n <= soakSamples; n++ {
		if err := pause(ctx, d.soakFor*time.Duration(n)/soakSamples-time.Since(began)); err != nil {
			return nil, err
		}
		var said []string
		for i, g := range gauges() {
			var value float64
			if err := await(ctx, g.title, startTimeout, func() (err error) {
				value, err = g.read(d)
				return err
			}); err != nil {
				return nil, err
			}
			series[i], said = append(series[i], value), append(said, fmt.Sprintf("%s %.1f", g.title, value/g.unit))
		}
		if n%6 == 0 {
			d.log.Printf("soak, %v: %s", h, strings.Join(said, ", "))
		}
	}
	return series, nil
}

// laterThirds gives medians, which a collection or a compaction at the wrong moment does not move.
func laterThirds(samples []float64) (middle, last float64) {
	third := len(samples) / 3
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	return median(samples[third : 2*third]), median(samples[2*third:])
}

// metric adds up one of the runtime's gauges over Weir's own processes.
func (d *deployment) metric(name string) (sum float64, err error) {
	for _, p := range slices.Concat(d.named("serve"), d.named(dispatcherName), d.named(workerName)) {
		page, err := d.request(as(d.ctx, operator), http.MethodGet, p.address+"/metrics", nil)
		if err != nil {
			return 0, err
		}
		_, rest, _ := strings.Cut(string(page), "\n"+name)
		line, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
		if err != nil {
			return 0, fmt.Errorf("the /metrics of %s has no %s", p.name, name)
		}
		sum += value
	}
	return sum, nil
}

func (d *deployment) redisKeys() (float64, error) {
	servers := d.named(redisName)
	if len(servers) == 0 {
		return 0, nil
	}
	client := redis.NewClient(&redis.Options{Addr: servers[0].address})
	defer client.Close()
	n, err := client.DBSize(d.ctx).Result()
	return float64(n), err
}

// diskBytes is the size of the site's folders, which hold the streams. Configs and logs lie beside them.
func (d *deployment) diskBytes() (sum float64, err error) {
	err = filepath.Walk(d.dir, func(name string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a block that has just expired
		}
		if err == nil && !info.IsDir() && filepath.Dir(name) != d.dir {
			sum += float64(info.Size())
		}
		return err
	})
	return sum, err
}
