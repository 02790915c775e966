package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
)

// outcome is what came of a burst.
type outcome struct {
	answered, failed int
	failure          error // the first
	elapsed          time.Duration
	provider         sim.Stats
}

// burst sends every request at once to an OpenAI-style API, with no retries, and shows them end.
func (s Scene) burst(ctx context.Context, url string, out io.Writer, terminal bool) (outcome, error) {
	transport := new(http.Transport)
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport}
	body := fmt.Sprintf(`{"model":%q,"max_tokens":%d,"messages":[{"role":"user","content":%s}]}`,
		model, s.OutputTokens, gjson.AppendJSONString(nil, sim.Prompt(s.InputTokens, s.OutputTokens)))
	began, ended := time.Now(), make(chan error)
	for range s.Requests {
		go func() { ended <- s.ask(ctx, client, url, body) }()
	}

	every, lineStart, lineEnd := 5*time.Second, "", "\n"
	if terminal {
		every, lineStart, lineEnd = 100*time.Millisecond, "\r", ""
	}
	redraw := time.NewTicker(every)
	defer redraw.Stop()
	var o outcome
	for o.answered+o.failed < s.Requests {
		select {
		case err := <-ended:
			if o.failure = cmp.Or(o.failure, err); err != nil {
				o.failed++
			} else {
				o.answered++
			}
		case <-redraw.C:
			fmt.Fprint(out, lineStart, progressLine(o, s.Requests, time.Since(began)), lineEnd)
		}
	}
	if ctx.Err() != nil {
		fmt.Fprintln(out)
		return o, errors.New("interrupted")
	}
	o.elapsed = time.Since(began)
	fmt.Fprint(out, lineStart, progressLine(o, s.Requests, o.elapsed), "\n")
	return o, nil
}

// ask succeeds only on a whole answer.
func (s Scene) ask(ctx context.Context, client *http.Client, url, body string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", resp.Status, gjson.GetBytes(answer, "error.message"))
	}
	if got := gjson.GetBytes(answer, "usage.completion_tokens").Int(); got != int64(s.OutputTokens) {
		return fmt.Errorf("an answer of %d tokens in place of %d", got, s.OutputTokens)
	}
	return nil
}
