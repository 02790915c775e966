package demo

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// progressLine keeps one width, so that each drawing covers the last.
func progressLine(o outcome, total int, elapsed time.Duration) string {
	const width = 25
	answered, ended := width*o.answered/total, width*(o.answered+o.failed)/total
	bar := strings.Repeat("█", answered) + strings.Repeat("x", ended-answered) + strings.Repeat("·", width-ended)
	return fmt.Sprintf("   %s %3d answered, %3d failed, %3d waiting %3.0f s", bar, o.answered, o.failed, total-o.answered-o.failed, elapsed.Seconds())
}

func printComparison(out io.Writer, straight, queued outcome) {
	const layout = "   %-24s %10v %14v\n"
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
	fmt.Fprintln(out)
	fmt.Fprintf(out, layout, "", "Straight", "Through Weir")
	fmt.Fprintf(out, layout, "Answered", straight.answered, queued.answered)
	fmt.Fprintf(out, layout, "Failed", straight.failed, queued.failed)
	fmt.Fprintf(out, layout, "429s from the provider", straight.provider.RateLimited, queued.provider.RateLimited)
	fmt.Fprintf(out, layout, "Time", seconds(straight.elapsed), seconds(queued.elapsed))
	fmt.Fprintf(out, "\nWeir used %.1f%% of the tokens that the provider allowed in that time.\n", 100*queued.provider.QuotaUsed)
}
