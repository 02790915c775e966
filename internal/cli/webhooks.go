package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/httpapi"
	"github.com/weir/weir/internal/outbox"
)

func webhooksCommand() *cobra.Command {
	a := &admin{}
	var tenant string
	var all bool
	list := func(cmd *cobra.Command, _ []string) error {
		failed, err := fetchFailed(*a, cmd, tenant)
		if err != nil {
			return err
		}
		if a.json {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(outbox.FailedPage{Data: failed})
		}
		return printFailed(cmd.OutOrStdout(), failed)
	}
	root := &cobra.Command{Use: "webhooks", Short: "List and replay notifications that were given up, and show signing secrets", Args: cobra.NoArgs, RunE: list}
	a.addFlags(root)
	lister := &cobra.Command{Use: "list", Short: "List the webhooks and e-mails that were given up", Args: cobra.NoArgs, RunE: list}

	replay := &cobra.Command{Use: "replay {ID... | --all}", Short: "Send them again, under the same ids", RunE: func(cmd *cobra.Command, ids []string) error {
		if all == (len(ids) > 0) {
			return errors.New("name the ids that weir webhooks list shows, or give --all")
		}
		if all {
			failed, err := fetchFailed(*a, cmd, tenant)
			if err != nil {
				return err
			}
			for _, f := range failed {
				ids = append(ids, f.ID)
			}
		}
		for _, id := range ids {
			show := func(out io.Writer, r httpapi.Replayed) { fmt.Fprintln(out, r.ID, r.State) }
			if err := callAdmin(a, cmd, http.MethodPost, "/webhooks/failed/"+url.PathEscape(id)+"/replay", nil, show); err != nil {
				return err
			}
		}
		return nil
	}}
	replay.Flags().BoolVar(&all, "all", false, "replay all that list shows")
	for _, cmd := range []*cobra.Command{root, lister, replay} {
		cmd.Flags().StringVar(&tenant, "tenant", "", "only this tenant's, by its `name`")
	}

	printSecret := func(out io.Writer, s outbox.Secret) { fmt.Fprintln(out, s.Secret) }
	secretPath := func(name string) string { return "/tenants/" + url.PathEscape(name) + "/webhook-secret" }
	secret := &cobra.Command{Use: "secret TENANT", Short: "Print the secret that Weir made for a tenant", Args: oneArg, RunE: func(cmd *cobra.Command, args []string) error {
		return callAdmin(a, cmd, http.MethodGet, secretPath(args[0]), nil, printSecret)
	}}
	var rotation httpapi.Rotation
	rotate := &cobra.Command{Use: "rotate TENANT", Short: "Replace that secret and print the new one", Args: oneArg, RunE: func(cmd *cobra.Command, args []string) error {
		body, _ := json.Marshal(rotation) // holds only a duration
		return callAdmin(a, cmd, http.MethodPost, secretPath(args[0])+"/rotate", body, printSecret)
	}}
	rotate.Flags().TextVar(&rotation.Grace, "grace", config.Duration(24*time.Hour), "`duration` for which the old secret signs too")
	root.AddCommand(lister, replay, secret, rotate)
	return root
}

// fetchFailed reads every page, and prints none.
func fetchFailed(a admin, cmd *cobra.Command, tenant string) ([]outbox.Failed, error) {
	a.json = false
	failed := []outbox.Failed{}
	for after := uint64(0); ; {
		query := url.Values{"tenant": {tenant}, "limit": {"1000"}, "after": {strconv.FormatUint(after, 10)}}
		err := callAdmin(&a, cmd, http.MethodGet, "/webhooks/failed?"+query.Encode(), nil, func(_ io.Writer, page outbox.FailedPage) {
			failed, after = append(failed, page.Data...), page.Next
		})
		if err != nil || after == 0 {
			return failed, err
		}
	}
}

func printFailed(out io.Writer, failed []outbox.Failed) error {
	if len(failed) == 0 {
		_, err := fmt.Fprintln(out, "No notification has been given up.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tTENANT\tABOUT\tTO\tTRIES\tGIVEN UP (UTC)\tPROBLEM")
	for _, f := range failed {
		fmt.Fprintf(table, "%s\t%s\t%s\t%q\t%d\t%s\t%q\n", f.ID, f.Tenant, cmp.Or(f.Job, f.Type), f.To, f.Tries, f.FailedAt.Time().UTC().Format(time.DateTime), f.Problem)
	}
	return table.Flush()
}
