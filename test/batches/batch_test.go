package batches_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// serve gives tenant a of a Weir whose model has the given settings.
func serve(t *testing.T, model, yaml string) (user, *weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{ContextWindow: 1_000_000})
	w := weirtest.Serve(t, provider.Config(model)+yaml)
	return userAt(t, w.URL, "a"), w, provider
}

func TestABatchFromUploadToWebhook(t *testing.T) {
	t.Parallel()
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	hook := receivers.NewEndpoint(t, nil)
	u, _, _ := serve(t, fast+", price: {input: 1, output: 1}",
		fmt.Sprintf("notify: {webhook: {allow: [127.0.0.1]}}\ntenants: {a: {key: a, webhook: %q, webhook_secret: %s}}", hook.URL, secret))
	b := u.start(line("short", "[out:2]Hi") + line("long ✓", "[out:300000]"+strings.Repeat("word ", 250_000)) +
		weirtest.Chat("chat", "[think:5]Bare") + "\n" + `{"custom_id":"refused","body":` + weirtest.Chat("chat", "Hi", `"temperature":9`) + "}")
	equal(t, "status at first", b.Status, openai.BatchStatusValidating)
	equal(t, "window", b.ExpiresAt-b.CreatedAt, 24*3600)

	b = u.ended(b.ID, openai.BatchStatusCompleted)
	equal(t, "counts", b.RequestCounts.RawJSON(), `{"total":4,"completed":3,"failed":1}`)
	equal(t, "metadata", b.Metadata["for"], "<b>é")
	equal(t, "model", b.Model, "chat")
	equal(t, "reasoning", b.Usage.OutputTokensDetails.ReasoningTokens, 5)
	equal(t, "times in order", slices.IsSorted([]int64{b.CreatedAt, b.InProgressAt, b.FinalizingAt, b.CompletedAt}), true)
	answers, failures := u.results(b.OutputFileID), u.results(b.ErrorFileID)
	equal(t, "the short answer", answers["short"].Get("response.body.choices.0.message.content").Str, "The old")
	equal(t, "its error", answers["short"].Get("error").Raw, "null")
	equal(t, "the answer larger than a message", len(answers["long ✓"].Raw) > 1<<20, true)
	equal(t, "the line with no id", answers["line-3"].Exists(), true)
	equal(t, "the provider's refusal", failures["refused"].Get("response.status_code").Int(), 400)
	equal(t, "the output's purpose", got(u.Files.Get(t.Context(), b.OutputFileID)).Purpose, openai.FileObjectPurposeBatchOutput)

	call := hook.Await(1)[0]
	equal(t, "signature", call.Verify(secret), nil)
	equal(t, "event", call.Get("type").Str+" "+call.Get("data.id").Str+" "+call.Get("data.output_file_id").Str, "batch.completed "+b.ID+" "+b.OutputFileID)
	equal(t, "has a cost", call.Get("data.cost_usd").Num > 0, true)

	_, err := u.Batches.Cancel(t.Context(), b.ID)
	refused(t, err, http.StatusConflict, "already completed")
	_, err = u.order(b.OutputFileID, "24h")
	refused(t, err, http.StatusBadRequest, "is the output of a batch")
	_, err = u.order(b.InputFileID, "tomorrow")
	refused(t, err, http.StatusBadRequest, "completion_window")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	u, _, provider := serve(t, fast, twoTenants)
	clean := lines(3)
	for name, c := range map[string]struct{ text, code, says string }{
		"empty":        {"\n", "empty_file", "is empty"},
		"array":        {"[\n" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",\n") + "\n]", "invalid_request", "jq -c"},
		"repeated id":  {clean + "\n" + line("r1", "Again"), "duplicate_custom_id", `line 5: line 2 already has the id "r1"`},
		"Latin-1":      {clean + "{\"model\":\"caf\xe9\"}", "invalid_request", "line 4: the text is not UTF-8"},
		"CR alone":     {strings.ReplaceAll(clean, "\n", "\r"), "invalid_request", "line 1: the lines end in a carriage return"},
		"cut short":    {clean[:len(clean)-9], "invalid_request", "line 3: not valid JSON"},
		"no such name": {weirtest.Chat("gpt-0", "Hi"), "model_not_found", `line 1: there is no model or route named "gpt-0"`},
		"two urls":     {clean + `{"url":"/v1/embeddings","body":{"model":"chat","input":"a"}}`, "mismatched_url", "line 4: it is for /v1/embeddings"},
	} {
		problems := u.ended(u.start(c.text).ID, openai.BatchStatusFailed).Errors.Data
		if len(problems) != 1 || problems[0].Code != c.code || !strings.Contains(problems[0].Message, c.says) ||
			strings.HasPrefix(c.says, "line") && !strings.HasPrefix(c.says, fmt.Sprint("line ", problems[0].Line, ":")) {
			t.Errorf("%s: got %+v", name, problems)
		}
	}
	equal(t, "calls for invalid files", provider.Stats().Calls, 0)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"),
		got(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		u.answered(u.ended(u.start(text).ID, openai.BatchStatusCompleted), 3)
	}
}

// accountedFor checks that each line is in one of the two files, and gives how many were answered.
func (u user) accountedFor(b *openai.Batch, count int, code string) int {
	u.t.Helper()
	answers, failures := u.results(b.OutputFileID), u.results(b.ErrorFileID)
	for n := range count {
		id := fmt.Sprint("r", n)
		if answers[id].Exists() == (failures[id].Get("error.code").Str == code) {
			u.t.Fatalf("%s has the answer %s and the error %s", id, answers[id].Raw, failures[id].Raw)
		}
	}
	equal(u.t, "counts", b.RequestCounts.RawJSON(), fmt.Sprintf(`{"total":%d,"completed":%d,"failed":%d}`, count, len(answers), len(failures)))
	return len(answers)
}

func TestForecastAndCancel(t *testing.T) {
	t.Parallel()
	const count = 5000 // more than are ever queued at once
	u, _, provider := serve(t, "limits: {rpm: 60}", "tenants: {a: {key: a, max_queued: 200}}")
	b := u.start(lines(count))
	b = u.until(b.ID, "it is held by its tenant's bound", func(b *openai.Batch) bool {
		return b.RequestCounts.Completed > 0 && strings.Contains(b.JSON.ExtraFields["held_by"].Raw(), "max_queued") && b.JSON.ExtraFields["expected_finish_at"].Raw() != ""
	})
	var finish int64
	got(fmt.Sscan(b.JSON.ExtraFields["expected_finish_at"].Raw(), &finish))
	if left := finish - time.Now().Unix(); left < count*9/10 || left > count*13/10 {
		t.Errorf("%d lines at one a second are expected to take %d s", count, left)
	}
	equal(t, "status", got(u.Batches.Cancel(t.Context(), b.ID)).Status, openai.BatchStatusCancelling)
	answers := u.accountedFor(u.ended(b.ID, openai.BatchStatusCancelled), count, "batch_cancelled")
	equal(t, "answers kept", answers, provider.Stats().Calls)
}

func TestExpiryKeepsWhatIsDone(t *testing.T) {
	t.Parallel()
	u, _, provider := serve(t, fast, "tenants: {a: {key: a, limits: {rpd: 4}}}")
	u.ended(u.start(lines(1)).ID, openai.BatchStatusCompleted) // so that the short window is not spent on starting up
	b := u.ended(got(u.order(got(u.tryUpload(lines(20))).ID, "4s")).ID, openai.BatchStatusExpired)
	answers := u.accountedFor(b, 20, "batch_expired")
	equal(t, "answers kept", answers, provider.Stats().Calls-1)
	equal(t, "within the tenant's quota", answers <= 3, true)
}

func TestABatchLargerThanTheRoomIsFed(t *testing.T) {
	t.Parallel()
	for name, yaml := range map[string]string{
		"tenant":  "tenants: {a: {key: a, max_queued: 7}}",
		"queue":   "queue: {max_jobs: 9}\n" + twoTenants,
		"results": "queue: {max_results: 100}\ntenants: {a: {key: a}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, _, provider := serve(t, fast, yaml)
			u.answered(u.ended(u.start(lines(150)).ID, openai.BatchStatusCompleted), 150)
			equal(t, "calls", provider.Stats().Calls, 150)
		})
	}
}

func TestShedLinesAreSentAgain(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{})
	fleet := weirtest.NewFleet(t, provider.Config(fast)+"queue: {max_jobs: 10}\ntenants: {a: {key: a}}")
	w := fleet.Dispatcher()
	u := userAt(t, w.URL, "a")
	b := u.start(lines(12))
	u.until(b.ID, "the queue is full", func(b *openai.Batch) bool { return b.JSON.ExtraFields["held_by"].Raw() != "" })
	for range 5 {
		w.As("a").Submit(weirtest.Chat("chat", "Urgent"))
	}
	fleet.Worker()
	u.answered(u.ended(b.ID, openai.BatchStatusCompleted), 12)
	equal(t, "calls", provider.Stats().Calls, 17)
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	u, _, _ := serve(t, fast, twoTenants)
	var batches, inputs []string
	for range 5 {
		b := u.ended(u.start(lines(1)).ID, openai.BatchStatusCompleted)
		batches, inputs = append(batches, b.ID), append(inputs, b.InputFileID)
	}
	var listed []string
	for pages := u.Batches.ListAutoPaging(t.Context(), openai.BatchListParams{Limit: openai.Int(2)}); pages.Next(); {
		listed = slices.Insert(listed, 0, pages.Current().ID)
	}
	equal(t, "batches, newest first", fmt.Sprint(listed), fmt.Sprint(batches))
	listed = nil
	for pages := u.Files.ListAutoPaging(t.Context(), openai.FileListParams{Limit: openai.Int(2), Purpose: openai.String("batch"), Order: "asc"}); pages.Next(); {
		listed = append(listed, pages.Current().ID)
		got(u.Files.Delete(t.Context(), pages.Current().ID)) // a page may follow an id that is gone
	}
	equal(t, "inputs, oldest first", fmt.Sprint(listed), fmt.Sprint(inputs))
	equal(t, "files left", len(got(u.Files.List(t.Context(), openai.FileListParams{})).Data), 5)
}
