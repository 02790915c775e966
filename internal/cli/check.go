package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/capacity"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/httpapi"
)

// verdict is what weir check finds.
type verdict struct {
	File      string   `json:"file"`
	Valid     bool     `json:"valid"`
	Errors    []string `json:"errors"`
	Version   string   `json:"version,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`
	*capacity.Plan
}

func checkCommand() *cobra.Command {
	a := &admin{}
	var request capacity.Request
	var latency time.Duration
	var role string
	var strict bool
	cmd := &cobra.Command{
		Use: "check [FILE]", Short: "List every error in a config, or else show what its limits allow", Args: cobra.MaximumNArgs(1),
		Example: "  weir check weir.yaml --input-tokens 4000 --latency 12s\n  weir check --server 127.0.0.1:8080",
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.server != "" {
			if len(args) > 0 {
				return errors.New("--server asks each process about its own file; leave it out to check " + args[0])
			}
			return checkFleet(a, cmd)
		}
		request.LatencySeconds, request.MaxTokens = latency.Seconds(), cmp.Or(request.MaxTokens, request.OutputTokens)
		switch {
		case request.InputTokens <= 0 || request.OutputTokens < 0 || latency <= 0 || request.MaxTokens < request.OutputTokens:
			return errors.New("--input-tokens and --latency must be over 0, and --output-tokens from 0 to --max-tokens")
		case !slices.Contains([]config.Role{"", config.RoleServer, config.RoleDispatcher, config.RoleWorker}, config.Role(role)):
			return errors.New("--role is server, dispatcher or worker")
		}
		v := judge(append(args, cmd.Flag("config").Value.String())[0], cmp.Or(config.Role(role), config.RoleCheck), request)
		if !a.json {
			printVerdict(cmd.OutOrStdout(), cmd.ErrOrStderr(), v)
		} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(v); err != nil {
			return err
		}
		switch {
		case !v.Valid:
			return exitError{code: 2}
		case strict && len(v.Warnings) > 0:
			return exitError{code: 1}
		}
		return nil
	}
	f := cmd.Flags()
	f.Int64Var(&request.InputTokens, "input-tokens", 1000, "`tokens` in a typical request")
	f.Int64Var(&request.OutputTokens, "output-tokens", 300, "`tokens` in its answer")
	f.Int64Var(&request.MaxTokens, "max-tokens", 0, "its cap on output `tokens`, which OpenAI and Azure charge up front (default: --output-tokens)")
	f.DurationVar(&latency, "latency", 5*time.Second, "`time` from a call to the end of its answer")
	f.StringVar(&role, "role", "", "need the secrets and services that a `server`, dispatcher or worker would")
	f.BoolVar(&strict, "strict", false, "exit with 1 if there are warnings")
	f.BoolVar(&a.json, "json", false, "print JSON")
	f.StringVar(&a.server, "server", "", "`URL` of a running Weir: show which config each of its processes goes by")
	return cmd
}

func judge(file string, role config.Role, request capacity.Request) verdict {
	cfg, err := config.Load(file, true, role, os.LookupEnv)
	if err == nil && (role == config.RoleServer || role == config.RoleDispatcher) {
		err = cfg.CheckListen(cfg.Listen)
	}
	if err != nil {
		return verdict{File: file, Errors: strings.Split(err.Error(), "\n")}
	}
	return verdict{File: file, Valid: true, Errors: []string{}, Version: cfg.Origin.Version, Unchecked: cfg.Origin.Unchecked, Plan: new(capacity.Make(cfg, request))}
}

func printVerdict(out, errs io.Writer, v verdict) {
	if !v.Valid {
		fmt.Fprintln(errs, strings.Join(v.Errors, "\n"))
		return
	}
	fmt.Fprintf(out, "%s is valid (version %s).\n", v.File, v.Version)
	if len(v.Unchecked) > 0 {
		fmt.Fprintf(out, "Not set here, and so not checked: %s\n", strings.Join(v.Unchecked, ", "))
	}
	r := v.Request
	fmt.Fprintf(out, "\nFor requests of %s tokens in and %s out (max_tokens %s) that take %gs:\n",
		humanize.Comma(r.InputTokens), humanize.Comma(r.OutputTokens), humanize.Comma(r.MaxTokens), r.LatencySeconds)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	printLines(table, "MODEL", v.Models)
	printLines(table, "ROUTE", v.Routes)
	_ = table.Flush() // as with any other print
	if len(v.Warnings) > 0 {
		fmt.Fprintln(out)
	}
	for _, w := range v.Warnings {
		fmt.Fprintf(out, "Warning: %s.\n", w.Message)
	}
}

func printLines(table io.Writer, kind string, lines []capacity.Line) {
	if len(lines) > 0 {
		fmt.Fprintf(table, "\n%s\tREQUESTS/MIN\tTOKENS/MIN\tCONCURRENCY\tWORKERS\tCOST/REQUEST\tLIMIT THAT BINDS\n", kind)
	}
	for _, l := range lines {
		cost := "-"
		if l.CostUSD != nil {
			cost = fmt.Sprintf("$%.6f", *l.CostUSD)
		}
		if l.Capacity == nil {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t%s\tnot configured; Weir learns it from the provider\n", l.Name, cost)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%s\t%s\n", l.Name, rounded(l.RequestsPerMinute), rounded(l.TokensPerMinute), l.Concurrency, l.Workers, cost, strings.Join(l.Binds, " + "))
	}
}

// rounded keeps three digits of a small number, and all of a large one.
func rounded(v float64) string {
	if v < 100 {
		return fmt.Sprintf("%.3g", v)
	}
	return humanize.Comma(int64(v + 0.5))
}

// checkFleet exits with 2 if any process has refused its file.
func checkFleet(a *admin, cmd *cobra.Command) error {
	var list httpapi.ControlList[config.State]
	if err := callAdmin(&admin{server: a.server}, cmd, http.MethodGet, "/config", nil, func(_ io.Writer, l httpapi.ControlList[config.State]) { list = l }); err != nil {
		return err
	}
	if !a.json {
		printStates(cmd.OutOrStdout(), list.Data)
	} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(list); err != nil {
		return err
	}
	if slices.ContainsFunc(list.Data, func(s config.State) bool { return s.Refused != nil }) {
		return exitError{code: 2}
	}
	return nil
}

func printStates(out io.Writer, states []config.State) {
	for _, s := range states {
		source := "no config file"
		if s.File != "" {
			source = s.File + " version " + s.Version
		}
		fmt.Fprintf(out, "%s %s: %s, since %s UTC\n", s.Role, s.Process, source, s.LoadedAt.Time().UTC().Format(time.DateTime))
		if len(s.NeedsRestart) > 0 {
			fmt.Fprintf(out, "  needs a restart for: %s\n", strings.Join(s.NeedsRestart, ", "))
		}
		if s.Refused != nil {
			fmt.Fprintf(out, "  has refused a newer file:\n    %s\n", strings.Join(s.Refused.Errors, "\n    "))
		}
	}
}
