// Package traces reads and draws series of requests, in the format of Azure's LLM inference traces.
package traces

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxOutput is the longest answer in Azure's trace, and so the cap that its callers could all have sent.
const MaxOutput = 1000

// Row is one request.
type Row struct {
	At            time.Time // zero when the trace gives none that can be read
	Input, Output int       // tokens
}

// Parse reads CSV with the columns ContextTokens, GeneratedTokens and, optionally, TIMESTAMP.
func Parse(text string) ([]Row, error) {
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff"))).ReadAll()
	if err != nil {
		return nil, err
	}
	column := func(name string) int {
		return slices.IndexFunc(records[0], func(head string) bool { return strings.EqualFold(strings.TrimSpace(head), name) })
	}
	if len(records) < 2 || min(column("ContextTokens"), column("GeneratedTokens")) < 0 {
		return nil, errors.New("it needs a header with the columns ContextTokens and GeneratedTokens, and a row")
	}
	const most = 1 << 20
	at, in, out := column("TIMESTAMP"), column("ContextTokens"), column("GeneratedTokens")
	var rows []Row
	for i, record := range records[1:] {
		input, errIn := strconv.Atoi(strings.TrimSpace(record[in]))
		output, errOut := strconv.Atoi(strings.TrimSpace(record[out]))
		if errIn != nil || errOut != nil || min(input, output) < 0 || max(input, output) > most {
			return nil, fmt.Errorf("row %d: %q and %q must be token counts from 0 to 1,048,576", i+1, record[in], record[out])
		}
		row := Row{Input: max(input, 1), Output: min(max(output, 1), MaxOutput)}
		if at >= 0 {
			row.At = parseTime(strings.TrimSpace(record[at]))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func parseTime(text string) time.Time {
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{}
}

// Draw gives about an hour of requests. Sizes are log-normal, with the medians, means and maxima of
// Azure's conversation trace of 2023. Arrivals are random at its mean rate, in waves of some minutes.
func Draw(seed uint64) []Row {
	sizes, times := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
	draw := func(median, mean float64, most int) int {
		spread := math.Sqrt(2 * math.Log(mean/median))
		return min(int(math.Ceil(median*math.Exp(spread*sizes.NormFloat64()))), most)
	}
	const perSecond, wave, swing = 5.5, 480, 0.7
	rows, seconds := make([]Row, 20_000), 0.0
	for i := range rows {
		rows[i] = Row{time.UnixMilli(int64(1000 * seconds)), draw(1020, 1155, 14_050), draw(129, 211, MaxOutput)}
		seconds += times.ExpFloat64() / (perSecond * (1 + swing*math.Sin(2*math.Pi*seconds/wave)))
	}
	return rows
}
