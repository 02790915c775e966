package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/jobs"
)

func jobsCommand() *cobra.Command {
	a := &admin{}
	var tenant, wanted, after string
	var limit int
	list := func(cmd *cobra.Command, _ []string) error {
		query := url.Values{"tenant": {tenant}, "status": {strings.ToLower(wanted)}, "after": {after}, "limit": {strconv.Itoa(limit)}}
		return callAdmin(a, cmd, http.MethodGet, "/jobs?"+query.Encode(), nil, printJobs)
	}
	root := &cobra.Command{Use: "jobs", Short: "List, show, cancel and retry any tenant's jobs", Args: cobra.NoArgs, RunE: list}
	a.addFlags(root)
	root.PersistentFlags().StringVar(&tenant, "tenant", "", "the `name` of the tenant whose jobs are meant")
	lister := &cobra.Command{Use: "list", Short: "List waiting and running jobs, oldest first, and then ended ones, newest first", Args: cobra.NoArgs, RunE: list}
	statuses := []string{string(jobs.Queued), string(jobs.InProgress), string(jobs.Completed), string(jobs.Failed), string(jobs.Cancelled), string(jobs.Expired)}
	for _, cmd := range []*cobra.Command{root, lister} {
		cmd.Flags().StringVar(&wanted, "status", "", "only jobs with this `status`: "+strings.Join(statuses, ", "))
		cmd.Flags().IntVar(&limit, "limit", 20, "how many to list, at most 100")
		cmd.Flags().StringVar(&after, "after", "", "go on from this `place`, which the last page gave")
		_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
	root.AddCommand(lister)

	verb := func(name, short, method, suffix string, show func(io.Writer, status.Job)) {
		root.AddCommand(&cobra.Command{
			Use: name + " TENANT/ID...", Short: short, ValidArgsFunction: cobra.NoFileCompletions,
			RunE: func(cmd *cobra.Command, args []string) error {
				paths, err := jobPaths(tenant, args)
				if err != nil {
					return err
				}
				var failures []error
				for _, path := range paths {
					failures = append(failures, callAdmin(a, cmd, method, path+suffix, nil, show))
				}
				return joinFailures(failures)
			},
		})
	}
	verb("show", "Show a job and each of its attempts", http.MethodGet, "", printJob)
	verb("cancel", "Cancel jobs that have not ended", http.MethodPost, "/cancel", func(out io.Writer, job status.Job) {
		if job.Status == jobs.Cancelled {
			printRows(out, [][]string{{nameOf(job) + " is cancelled"}})
		} else {
			printRows(out, [][]string{{nameOf(job) + " had ended already, as " + string(job.Status)}})
		}
	})
	verb("retry", "Submit failed, expired or cancelled jobs again, as new jobs", http.MethodPost, "/retry", func(out io.Writer, job status.Job) {
		printRows(out, [][]string{{"the retry is " + nameOf(job) + ", now " + string(job.Status)}})
	})
	return root
}

// joinFailures tells of every job that was refused, so that one of them stops none of the others.
func joinFailures(failures []error) error {
	var refusals []error
	for _, err := range failures {
		if exit, refused := errors.AsType[exitError](err); refused {
			refusals = append(refusals, exit.err)
		} else if err != nil {
			return err
		}
	}
	if refusals == nil {
		return nil
	}
	return exitError{code: 1, err: errors.Join(refusals...)}
}

func jobPaths(tenant string, names []string) (paths []string, _ error) {
	if len(names) == 0 {
		return nil, errors.New("name a job as weir jobs list does, by TENANT/ID")
	}
	for _, name := range names {
		owner, id, found := strings.Cut(name, "/")
		if !found {
			owner, id = cmp.Or(tenant, config.DefaultTenant), name
		}
		if !jobs.ValidID(owner) || !jobs.ValidID(id) {
			return nil, fmt.Errorf("%q names no job; write TENANT/ID, as weir jobs list does", name)
		}
		paths = append(paths, "/jobs/"+owner+"/"+id)
	}
	return paths, nil
}

func nameOf(job status.Job) string { return job.Tenant + "/" + job.ID }

func utc(t jobs.Time) string { return t.Time().UTC().Format(time.DateTime) }

func printJobs(out io.Writer, page status.JobPage) {
	if len(page.Data) == 0 {
		fmt.Fprintln(out, "No job matches.")
		return
	}
	rows := [][]string{{"JOB", "STATUS", "TIER", "ROUTE", "CREATED (UTC)", "ATTEMPTS", "NOTE"}}
	for _, job := range page.Data {
		note := []rune(noteOn(job))
		if len(note) > 80 {
			note = append(note[:79], '…')
		}
		if job.RetryID != "" {
			note = []rune("retried as " + job.RetryID)
		}
		rows = append(rows, []string{nameOf(job), string(job.Status), job.Priority.String(), cmp.Or(job.Route, "-"), utc(job.CreatedAt), strconv.Itoa(job.Attempts), string(note)})
	}
	if printRows(out, rows); page.HasMore {
		fmt.Fprintf(out, "There are more: add --after %s\n", printable(page.Next))
	}
}

// noteOn is the most telling thing about a job, by its status.
func noteOn(job status.Job) string {
	switch wait := job.Wait; {
	case job.Error != nil:
		return string(job.Error.Code) + ": " + job.Error.Message
	case wait != nil && wait.Blocked != "":
		return "blocked: " + string(wait.Blocked)
	case wait != nil:
		return strings.TrimSuffix(fmt.Sprintf("number %s, starts in %s for %s", figure(wait.Position), roughSeconds(wait.ExpectedSeconds), wait.Limit), " for ")
	case job.ServedBy.Model != "":
		return strings.TrimSuffix("served by "+job.ServedBy.Model+", degraded: "+strings.Join(job.Degraded, ", "), ", degraded: ")
	}
	return ""
}

func printJob(out io.Writer, job status.Job) {
	rows := [][]string{{"Job", nameOf(job)}}
	add := func(label, value string, set bool) {
		if set {
			rows = append(rows, []string{label, value})
		}
	}
	add("Status", strings.TrimSuffix(string(job.Status)+"; "+noteOn(job), "; "), true)
	add("Route", job.Route, job.Route != "")
	add("Tier", job.Priority.String(), true)
	add("Created", utc(job.CreatedAt)+" UTC", true)
	add("Ended", utc(job.FinishedAt)+" UTC", job.FinishedAt != 0)
	add("Cost", "$"+strconv.FormatFloat(job.CostUSD, 'f', 6, 64), job.CostUSD > 0)
	for _, key := range slices.Sorted(maps.Keys(job.Metadata)) {
		add("Metadata", key+"="+job.Metadata[key], true)
	}
	add("Retried as", job.Tenant+"/"+job.RetryID, job.RetryID != "")
	add("To retry", "weir jobs retry "+nameOf(job), job.Retryable && job.RetryID == "")
	if printRows(out, rows); len(job.Timeline) == 0 {
		return
	}
	rows = [][]string{{"#", "AFTER", "TOOK", "MODEL", "ACCOUNT", "WORKER", "OUTCOME", "PROVIDER HAD LEFT", "ERROR"}}
	for _, a := range job.Timeline {
		var limits []string
		for _, l := range a.Limits {
			if l.Remaining >= 0 {
				limits = append(limits, strings.TrimSuffix(figure(l.Remaining)+"/"+figure(l.Limit), "/0")+" "+string(l.Meter))
			}
		}
		outcome := string(a.Outcome)
		if a.Status != 0 {
			outcome += " (" + strconv.Itoa(a.Status) + ")"
		}
		rows = append(rows, []string{
			strconv.Itoa(a.Number), roughly(a.StartedAt.Time().Sub(job.CreatedAt.Time())), roughly(time.Duration(a.DurationMS) * time.Millisecond),
			a.Model, a.Account, "…" + a.Worker[max(0, len(a.Worker)-6):], outcome, cmp.Or(strings.Join(limits, ", "), "-"), a.Error,
		})
	}
	fmt.Fprintln(out)
	printRows(out, rows)
}
