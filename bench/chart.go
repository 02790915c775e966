package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// bar is one path's headline figures.
type bar struct {
	workload, label string
	ours            bool
	perSecond       float64
	added           time.Duration // p50
}

// chartLabel is empty for a row that the chart leaves out.
func chartLabel(workload, path string) string {
	if workload != "1kb" && workload != "100kb" {
		return ""
	}
	return map[string]string{
		"nginx": "nginx (a bare proxy)", "portkey": "Portkey", "litellm": "LiteLLM",
		"live-serve": "Weir", "live-fleet": "Weir, as a fleet", "jobs-http-serve": "Weir, durable jobs",
	}[path]
}

func (b *bench) writeChart() error {
	if len(b.bars) == 0 {
		return errors.New("-chart has nothing to draw; run the speed section with its 1kb or 100kb paths")
	}
	return os.WriteFile(b.chart, []byte(drawChart(b.bars)), 0o644) //nolint:gosec // it is for publishing
}

// drawChart gives each workload a pair of panels. It has no background, and its colours stand out from both white and black.
func drawChart(bars []bar) string {
	const (
		width, left, right, longest = 920, 175, 555, 280
		pitch, grey, blue           = 24, "#747e89", "#2b7de9"
	)
	var titles []string
	groups := map[string][]bar{}
	for _, b := range bars {
		if groups[b.workload] == nil {
			titles = append(titles, b.workload)
		}
		groups[b.workload] = append(groups[b.workload], b)
	}
	var svg strings.Builder
	y := 0
	for _, title := range titles {
		group := groups[title]
		slices.SortStableFunc(group, func(a, b bar) int { return cmp.Compare(b.perSecond, a.perSecond) })
		slowest := max(time.Microsecond, slices.MaxFunc(group, func(a, b bar) int { return cmp.Compare(a.added, b.added) }).added)
		y += pitch
		fmt.Fprintf(&svg, `<g font-weight="bold"><text x="%d" y="%d" text-anchor="end">%s</text>`+
			`<text x="%d" y="%[2]d">Requests a second, 64 clients (more is better)</text><text x="%[5]d" y="%[2]d">Added latency, p50 (less is better)</text></g>`+"\n",
			left-12, y, title, left, right)
		y += pitch / 2
		for _, b := range group {
			colour := map[bool]string{true: blue, false: grey}[b.ours]
			draw := func(x int, share float64, value string) {
				length := max(longest*share, 1)
				fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="16" rx="2"/><text x="%.1f" y="%d">%s</text>`, x, y, length, float64(x)+length+6, y+13, value)
			}
			fmt.Fprintf(&svg, `<g fill="%s"><text x="%d" y="%d" text-anchor="end">%s</text>`, colour, left-12, y+13, b.label)
			draw(left, b.perSecond/group[0].perSecond, count(int(b.perSecond)))
			draw(right, b.added.Seconds()/slowest.Seconds(), millis(b.added))
			svg.WriteString("</g>\n")
			y += pitch
		}
		y += pitch / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="%[3]s">`+
		"\n<title>Throughput and added latency, by gateway</title>\n%s</svg>\n", width, y, grey, &svg)
}
