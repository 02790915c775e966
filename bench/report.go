package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
)

const blank = "–"

// report writes Markdown to out and progress to log, and keeps the score.
type report struct {
	out io.Writer
	log *log.Logger

	mu                    sync.Mutex
	met, missed, unjudged int
	broken                []string
}

// text prints a paragraph or a heading.
func (r *report) text(format string, args ...any) { fmt.Fprintf(r.out, format+"\n\n", args...) }

// table prints the rows that are not nil, and fills short ones with dashes.
func (r *report) table(header []string, rows [][]string) {
	fmt.Fprintf(r.out, "| %s |\n%s|\n", strings.Join(header, " | "), strings.Repeat("|---", len(header)))
	for _, row := range rows {
		if row != nil {
			cells := slices.Concat(row, slices.Repeat([]string{blank}, len(header)-len(row)))
			fmt.Fprintf(r.out, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	fmt.Fprintln(r.out)
}

// verdict scores a target and gives its cell.
func (r *report) verdict(met bool) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if met {
		r.met++
		return "yes"
	}
	r.missed++
	return "**no**"
}

// noVerdict is the cell of a target that has no sound yardstick.
func (r *report) noVerdict() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unjudged++
	return "not judged"
}

// broke notes a scenario that went wrong, as opposed to one that missed its target.
func (r *report) broke(name string, err error) {
	r.log.Printf("%s broke: %v", name, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken = append(r.broken, fmt.Sprintf("%s: %v", name, err))
}

func (r *report) conclude() error {
	if r.met+r.missed+r.unjudged+len(r.broken) == 0 {
		return errors.New("no scenario matches -only; -list prints their names")
	}
	r.text("## Summary")
	r.text("Targets met: %d. Missed: %d. Not judged: %d. Scenarios that broke: %d.", r.met, r.missed, r.unjudged, len(r.broken))
	if len(r.broken) == 0 {
		return nil
	}
	r.text("```text\n%s\n```", strings.Join(r.broken, "\n"))
	return fmt.Errorf("scenarios that broke: %d; -keep keeps their logs", len(r.broken))
}

// scenario measures one row of a table: the cells after its name. It may give cells with an error.
type scenario struct {
	name    string
	measure func(context.Context) ([]string, error)
}

// stagger keeps one scenario's opening burst, its only heavy moment, away from the next one's.
const stagger = 5 * time.Second

// measureAll runs scenarios, several at a time, and gives their rows in order.
func (r *report) measureAll(ctx context.Context, parallel int, scenarios []scenario) [][]string {
	rows := make([][]string, len(scenarios))
	var running errgroup.Group
	running.SetLimit(parallel)
	for i, s := range scenarios {
		if i > 0 && parallel > 1 && pause(ctx, stagger) != nil {
			break
		}
		running.Go(func() error {
			if ctx.Err() == nil {
				rows[i] = r.measureOne(ctx, s)
			}
			return nil
		})
	}
	_ = running.Wait() // measureOne keeps the errors
	return rows
}

func (r *report) measureOne(ctx context.Context, s scenario) []string {
	r.log.Print(s.name, ": started")
	cells, err := s.measure(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		r.broke(s.name, err)
	}
	if cells == nil {
		cells = []string{"**broke**"}
	}
	r.log.Print(s.name, ": ", strings.Join(cells, " | "))
	return append([]string{"`" + s.name + "`"}, cells...)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", 1000*d.Seconds()) }

// percentile is by nearest rank. It sorts samples, which must not be empty.
func percentile(samples []time.Duration, p float64) time.Duration {
	slices.Sort(samples)
	return samples[max(int(math.Ceil(p*float64(len(samples)))), 1)-1]
}
