package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// printable spells out whatever a terminal would act on or not show, since tenants and providers choose
// much of the text that operators read.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// printRows lines up columns.
func printRows(out io.Writer, rows [][]string) {
	var lines strings.Builder
	table := tabwriter.NewWriter(&lines, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // to memory
	for line := range strings.Lines(lines.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

// roughly writes a length of time to two or three figures.
func roughly(d time.Duration) string {
	switch {
	case d >= 30*24*time.Hour:
		return "over a month"
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return max(0, d).Round(time.Millisecond).String()
}

func roughSeconds(seconds float64) string {
	return roughly(time.Duration(seconds * float64(time.Second)))
}
