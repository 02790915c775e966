package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/internal/httpapi"
)

const (
	drillPoll = 250 * time.Millisecond
	// reportPatience is how long after a drill's end its last figures may take, as when the leader has changed.
	reportPatience = 20 * time.Second
)

func drillCommand() *cobra.Command {
	a := &admin{}
	var order httpapi.DrillOrder
	var detach, stop bool
	cmd := &cobra.Command{
		Use: "drill [MODEL]", Short: "Fail a model on purpose and report on its fallback; with no model, show the last drills", Args: cobra.MaximumNArgs(1),
		Example: "  weir drill gpt-4o --for 2m\n  weir drill gpt-4o --stop",
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			if stop || detach || order.Force || cmd.Flags().Changed("for") {
				return errors.New("name the model, as in: weir drill gpt-4o --for 2m")
			}
			return callAdmin(a, cmd, http.MethodGet, "/drills", nil, printDrills)
		}
		order.Model = args[0]
		d := drilling{admin: admin{server: a.server}, cmd: cmd, path: "/drills/" + url.PathEscape(order.Model)}
		var err error
		if stop {
			err = d.call(http.MethodDelete, d.path, nil)
		} else {
			err = d.start(order)
		}
		if err == nil && !detach {
			err = d.follow()
		}
		if err != nil {
			return err
		}
		if a.json {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(d.report)
		}
		if !detach {
			printDrill(cmd.OutOrStdout(), d.report)
		}
		return nil
	}
	a.addFlags(cmd)
	cmd.Flags().TextVar(&order.For, "for", httpapi.DefaultDrill, "`duration` of the drill, at most 1h")
	cmd.Flags().BoolVar(&order.Force, "force", false, "go ahead even if a route has no fallback")
	cmd.Flags().BoolVar(&detach, "detach", false, "start it and return; weir drill shows the report later")
	cmd.Flags().BoolVar(&stop, "stop", false, "end the model's drill now, and report")
	cmd.MarkFlagsMutuallyExclusive("stop", "for")
	cmd.MarkFlagsMutuallyExclusive("stop", "detach")
	return cmd
}

// drilling is one drill, as last heard of.
type drilling struct {
	admin  admin
	cmd    *cobra.Command
	path   string
	report control.Report
}

func (d *drilling) call(method, path string, body []byte) error {
	return callAdmin(&d.admin, d.cmd, method, path, body, func(_ io.Writer, r control.Report) { d.report = r })
}

func (d *drilling) start(order httpapi.DrillOrder) error {
	body, _ := json.Marshal(order) // holds only text
	if err := d.call(http.MethodPost, "/drills", body); err != nil {
		return err
	}
	for _, warning := range d.report.Warnings {
		fmt.Fprintf(d.cmd.ErrOrStderr(), "Warning: %s.\n", warning)
	}
	fmt.Fprintf(d.cmd.ErrOrStderr(), "Failing %s for %s. Requests that name it directly have no fallback. To end it early: weir drill %[1]s --stop\n", order.Model, time.Duration(order.For))
	return nil
}

// follow waits for the final figures, through any restart of the server. An interrupt stops the drill.
func (d *drilling) follow() error {
	interrupted := d.cmd.Context().Done()
	d.cmd.SetContext(context.WithoutCancel(d.cmd.Context()))
	giveUp := time.Now().Add(reportPatience)
	if d.report.State == control.Running {
		giveUp = giveUp.Add(d.report.Ends.Time().Sub(d.report.Started.Time()))
	}
	var err error
	for !d.report.Final && time.Now().Before(giveUp) {
		select {
		case <-interrupted:
			if err := d.call(http.MethodDelete, d.path, nil); err != nil {
				return err
			}
			interrupted, giveUp = nil, time.Now().Add(reportPatience)
		case <-time.After(drillPoll):
			err = d.call(http.MethodGet, d.path, nil)
		}
	}
	return err
}

func printDrills(out io.Writer, list httpapi.ControlList[control.Report]) {
	if len(list.Data) == 0 {
		fmt.Fprintln(out, "There has been no drill in the last week. Start one with: weir drill MODEL")
	}
	for i, r := range list.Data {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printDrill(out, r)
	}
}

func printDrill(out io.Writer, r control.Report) {
	fmt.Fprintf(out, "Drill of %s, %s UTC for %s: %s. Attempts failed on purpose: %d.\n", r.Model,
		r.Started.Time().UTC().Format(time.DateTime), r.Ends.Time().Sub(r.Started.Time()).Round(time.Second), r.State, r.Injected)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tREQUESTS\tERROR RATE\tP99\tCOST A REQUEST\tSERVED BY")
	printFigures(table, "before", r.Before)
	printFigures(table, "during", r.During)
	_ = table.Flush() // as with any other print
	switch {
	case !r.Final:
		fmt.Fprintln(out, "These figures are not final.")
	case r.During.Requests == 0:
		fmt.Fprintln(out, "No request ended during the drill, so it shows nothing. Run it while the model's routes have traffic.")
	case r.Before.CostUSD > 0 && r.During.CostUSD > 0:
		fmt.Fprintf(out, "On the fallback, p99 was %.2f times and cost %.2f times what it was before.\n",
			r.During.P99Seconds/r.Before.P99Seconds, r.During.CostPerRequestUSD/r.Before.CostPerRequestUSD)
	}
}

func printFigures(table io.Writer, period string, f control.Figures) {
	rate, p99, cost := "-", "-", "-"
	if f.Requests > 0 {
		rate = fmt.Sprintf("%.1f%%", 100*f.ErrorRate)
	}
	if f.Requests > f.Failed {
		p99 = fmt.Sprintf("%.3fs", f.P99Seconds)
	}
	if f.CostUSD > 0 {
		cost = fmt.Sprintf("$%.6f", f.CostPerRequestUSD)
	}
	var served []string
	for _, model := range slices.Sorted(maps.Keys(f.ServedBy)) {
		served = append(served, fmt.Sprintf("%s %d", model, f.ServedBy[model]))
	}
	fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", period, f.Requests, rate, p99, cost, strings.Join(served, ", "))
}
