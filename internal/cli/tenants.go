package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/httpapi"
)

func tenantsCommand() *cobra.Command {
	a := &admin{}
	list := func(cmd *cobra.Command, _ []string) error {
		return callAdmin(a, cmd, http.MethodGet, "/tenants", nil, func(out io.Writer, list httpapi.TenantList) { printTenants(out, list.Data...) })
	}
	root := &cobra.Command{Use: "tenants", Short: "List, create, change, suspend and delete tenants", Args: cobra.NoArgs, RunE: list}
	a.addFlags(root)
	root.AddCommand(&cobra.Command{Use: "list", Short: "List the tenants", Args: cobra.NoArgs, RunE: list})

	var shownUser string
	// verb adds a command on one tenant. In path, NAME stands for it.
	verb := func(use, short, method, path string, body func(cmd *cobra.Command, name string) ([]byte, error)) *cobra.Command {
		cmd := &cobra.Command{Use: use + " NAME", Short: short, Args: oneArg, RunE: func(cmd *cobra.Command, args []string) (err error) {
			var data []byte
			if body != nil {
				if data, err = body(cmd, args[0]); err != nil {
					return err
				}
			}
			target := strings.Replace(path, "NAME", url.PathEscape(args[0]), 1)
			if shownUser != "" {
				target += "?user=" + url.QueryEscape(shownUser)
			}
			return callAdmin(a, cmd, method, target, data, printTenant)
		}}
		root.AddCommand(cmd)
		return cmd
	}
	var settings tenantSettings
	settings.addFlags(verb("create", "Create a tenant and print its key", http.MethodPost, "/tenants", settings.patch))
	settings.addFlags(verb("change", "Change the settings that are given", http.MethodPatch, "/tenants/NAME", settings.patch))
	verb("show", "Show a tenant", http.MethodGet, "/tenants/NAME", nil).Flags().StringVar(&shownUser, "user", "", "say whether this `user` of it is suspended")
	verb("delete", "Delete a tenant and fail its unfinished work", http.MethodDelete, "/tenants/NAME", nil)

	var rotation httpapi.Rotation
	rotate := verb("rotate", "Replace a tenant's key and print the new one", http.MethodPost, "/tenants/NAME/rotate",
		func(*cobra.Command, string) ([]byte, error) { return json.Marshal(rotation) })
	rotate.Flags().TextVar(&rotation.Grace, "grace", config.Duration(0), "`duration` for which the old key still works")

	var sanction httpapi.Sanction
	sanctionBody := func(*cobra.Command, string) ([]byte, error) { return json.Marshal(sanction) }
	suspend := verb("suspend", "Refuse a tenant's new work and hold its queued jobs", http.MethodPost, "/tenants/NAME/suspend", sanctionBody)
	suspend.Flags().TextVar(&sanction.For, "for", config.Duration(0), "`duration` of the suspension; 0 lasts until it is resumed")
	suspend.Flags().StringVar(&sanction.Reason, "reason", "", "`text` that its refusals show")
	for _, cmd := range []*cobra.Command{suspend, verb("resume", "Lift a suspension", http.MethodPost, "/tenants/NAME/resume", sanctionBody)} {
		cmd.Flags().StringVar(&sanction.User, "user", "", "only this `user` of the tenant")
	}
	return root
}

// tenantSettings are the flags of create and change.
type tenantSettings struct {
	plan, maxQueuedBytes, defaultPlan string
	webhook                           string
	userPlans                         []string
	limits                            map[string]string
	weight                            float64
	maxQueued                         int64
}

func (s *tenantSettings) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&s.plan, "plan", "", "a `plan` of the config; \"\" for none")
	f.StringToStringVar(&s.limits, "limits", nil, "`limits` in place of the plan's, such as rpm=60,usd_per_day=5; 0 removes one")
	f.Float64Var(&s.weight, "weight", 0, "its `share` when others are waiting too; 0 for the plan's")
	f.Int64Var(&s.maxQueued, "max-queued", 0, "the most `jobs` that it may have waiting; 0 for the plan's")
	f.StringVar(&s.maxQueuedBytes, "max-queued-bytes", "", "the most that they may take, a `size` such as 200MB; 0 for the plan's")
	f.StringVar(&s.defaultPlan, "default-plan", "", "the `plan` of a user whose request names none")
	f.StringVar(&s.webhook, "webhook", "", "the `URL` that gets its quota and batch events; \"\" for none")
	f.StringSliceVar(&s.userPlans, "user-plans", nil, "the `plans` that a request may name")
}

// patch holds only what was given, so that a change leaves the rest alone.
func (s *tenantSettings) patch(cmd *cobra.Command, name string) ([]byte, error) {
	type users struct {
		DefaultPlan *string   `json:"default_plan,omitempty"`
		Plans       *[]string `json:"plans,omitempty"`
	}
	limits := map[string]float64{}
	for key, text := range s.limits {
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("--limits: %s is %q; give a number, as in rpm=60", key, text)
		}
		if key = strings.TrimSpace(key); n != math.Trunc(n) && !strings.HasPrefix(key, "usd_") {
			return nil, fmt.Errorf("--limits: %s is %q; give a whole number", key, text)
		}
		limits[key] = n
	}
	return json.Marshal(struct {
		Name           string             `json:"name"`
		Plan           *string            `json:"plan,omitempty"`
		Limits         map[string]float64 `json:"limits,omitempty"`
		Weight         *float64           `json:"weight,omitempty"`
		MaxQueued      *int64             `json:"max_queued,omitempty"`
		MaxQueuedBytes *string            `json:"max_queued_bytes,omitempty"`
		Users          users              `json:"users,omitzero"`
		Webhook        *string            `json:"webhook,omitempty"`
	}{
		name, given(cmd, "plan", &s.plan), limits, given(cmd, "weight", &s.weight),
		given(cmd, "max-queued", &s.maxQueued), given(cmd, "max-queued-bytes", &s.maxQueuedBytes),
		users{given(cmd, "default-plan", &s.defaultPlan), given(cmd, "user-plans", &s.userPlans)},
		given(cmd, "webhook", &s.webhook),
	})
}

func given[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func printTenants(out io.Writer, views ...httpapi.TenantView) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSOURCE\tPLAN\tWEIGHT\tLIMITS\tSTATE")
	for _, v := range views {
		var limits []string
		data, _ := json.Marshal(v.Terms.Limits) // came from JSON
		for key, value := range gjson.ParseBytes(data).ForEach {
			limits = append(limits, key.Str+"="+value.Raw)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%g\t%s\t%s\n", v.Name, v.Source, cmp.Or(v.Plan, "-"), v.Terms.Weight, cmp.Or(strings.Join(limits, ","), "-"), stateOf(v))
	}
	_ = table.Flush()
}

func stateOf(v httpapi.TenantView) string {
	state := "active"
	if s := v.Suspended; v.Deleted {
		state = "deleted"
	} else if s != nil {
		if state = "suspended"; s.Until != 0 {
			state += " until " + s.Until.Time().UTC().Format("2006-01-02 15:04:05 UTC")
		}
		if reason := cmp.Or(v.Fault, s.Reason); reason != "" {
			state += ": " + strconv.Quote(reason)
		}
	}
	if v.User != "" {
		return fmt.Sprintf("user %q %s", v.User, state)
	}
	return state
}

func printTenant(out io.Writer, v httpapi.TenantView) {
	printTenants(out, v)
	if t := v.Terms; t.MaxQueued > 0 || t.MaxQueuedBytes > 0 {
		fmt.Fprintf(out, "\nQueue: max_queued=%d max_queued_bytes=%d (0 is no bound of its own)\n", t.MaxQueued, t.MaxQueuedBytes)
	}
	if u := v.Users; u != nil {
		fmt.Fprintf(out, "\nUsers: default_plan=%s plans=%s\n", cmp.Or(u.DefaultPlan, "-"), cmp.Or(strings.Join(u.Plans, ","), "-"))
	}
	if v.NewKey != "" {
		fmt.Fprintf(out, "\nKey: %s\nWeir keeps only its hash, and cannot show it again.\n", v.NewKey)
	}
}
