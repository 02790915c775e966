package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/internal/httpapi"
)

func pauseCommand() *cobra.Command {
	var order httpapi.PauseOrder
	cmd := targetCommand("pause", "Hold a route's or a tenant's work in the queue; with neither, list what is paused", &order)
	cmd.Example = "  weir pause chat --for 10m --reason 'provider maintenance'\n  weir pause --tenant acme"
	cmd.Flags().TextVar(&order.For, "for", config.Duration(0), "`duration` after which it resumes by itself")
	cmd.Flags().StringVar(&order.Reason, "reason", "", "`text` that callers see in their waits")
	return cmd
}

func resumeCommand() *cobra.Command {
	return targetCommand("resume", "Let a paused route's or tenant's work start again", &httpapi.PauseOrder{})
}

// targetCommand sends order to the admin path of the same name.
func targetCommand(verb, short string, order *httpapi.PauseOrder) *cobra.Command {
	a := &admin{}
	cmd := &cobra.Command{Use: verb + " {ROUTE | --tenant NAME}", Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && order.Target == (control.Target{}) {
			order.Route, args = args[0], nil
		}
		switch {
		case len(args) == 0 && verb == "pause" && *order == (httpapi.PauseOrder{}):
			return callAdmin(a, cmd, http.MethodGet, "/pauses", nil, printPauses)
		case len(args) > 0 || (order.Route == "") == (order.Tenant == ""):
			return errors.New("name one route or one tenant, as in: " + cmd.UseLine())
		}
		body, _ := json.Marshal(order) // holds only text
		return callAdmin(a, cmd, http.MethodPost, "/"+verb, body, printPauses)
	}}
	a.addFlags(cmd)
	cmd.Flags().StringVar(&order.Route, "route", "", "a route's `name`, or that of a model that requests ask for")
	cmd.Flags().StringVar(&order.Tenant, "tenant", "", "a tenant's `name`")
	return cmd
}

func printPauses(out io.Writer, list httpapi.ControlList[control.Pause]) {
	if len(list.Data) == 0 {
		fmt.Fprintln(out, "Nothing is paused.")
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PAUSED\tSINCE (UTC)\tUNTIL\tREASON")
	for _, p := range list.Data {
		until := "it is resumed"
		if p.Until != 0 {
			until = p.Until.Time().UTC().Format(time.DateTime)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%q\n", p.Target, p.Since.Time().UTC().Format(time.DateTime), until, p.Reason)
	}
	_ = table.Flush() // as with any other print
}
