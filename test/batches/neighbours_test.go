package batches_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func heldBy(cause string) func(*openai.Batch) bool {
	return func(b *openai.Batch) bool { return strings.Contains(b.JSON.ExtraFields["held_by"].Raw(), cause) }
}

func TestASuspendedUserHoldsUpNoOtherLine(t *testing.T) {
	t.Parallel()
	u, w, _ := serve(t, fast, "admin_key: operator\nplans: {free: {limits: {rpd: 100}}}\ntenants: {a: {key: a, users: {default_plan: free}}}")
	equal(t, "suspended", w.As("operator").Do(http.MethodPost, "/admin/v1/tenants/a/suspend", `{"user":"eve"}`).Status < 300, true)
	b := u.ended(u.start(weirtest.JobOf(weirtest.Chat("chat", "Hi"), `"id":"hers"`, `"user":"eve"`)+"\n"+lines(3)).ID, openai.BatchStatusCompleted)
	equal(t, "answers", b.RequestCounts.Completed, 3)
	equal(t, "her line", u.results(b.ErrorFileID)["hers"].Get("error.code").Str, "suspended")
}

func TestATenantsBatchesWaitTheirTurn(t *testing.T) {
	t.Parallel()
	fleet := weirtest.NewFleet(t, weirtest.NewProvider(t, sim.Config{}).Config(fast)+twoTenants)
	w := fleet.Dispatcher() // with no worker, no batch ends by itself
	a, b := userAt(t, w.URL, "a"), userAt(t, w.URL, "b")
	running := func(b *openai.Batch) bool { return b.Status == openai.BatchStatusInProgress }
	file := got(a.tryUpload(lines(1)))
	var ids []string
	for range 66 {
		ids = append(ids, got(a.order(file.ID, "24h")).ID)
	}
	a.until(ids[63], "64 batches run", running)
	b.until(b.start(lines(1)).ID, "another tenant's runs", running)
	got(a.Batches.Cancel(t.Context(), ids[65]))
	a.ended(ids[65], openai.BatchStatusCancelled)
	equal(t, "the next in line", got(a.Batches.Get(t.Context(), ids[64])).Status, openai.BatchStatusValidating)
	got(a.Batches.Cancel(t.Context(), ids[0]))
	a.until(ids[64], "it gets its turn", running)
}

func TestAStoppedBatchCannotFillTheStore(t *testing.T) {
	t.Parallel()
	const count = 6000
	fleet := weirtest.NewFleet(t, weirtest.NewProvider(t, sim.Config{}).Config(fast)+"queue: {max_file_bytes: 400KiB}\ntenants: {a: {key: a, max_queued: 1}}")
	u := userAt(t, fleet.Dispatcher().URL, "a")
	b := u.until(u.start(strings.Repeat(`{"model":"chat","messages":[{"role":"user"}]}`+"\n", count)).ID, "it is held", heldBy("max_queued"))
	got(u.Batches.Cancel(t.Context(), b.ID))
	b = u.ended(b.ID, openai.BatchStatusCancelled)
	equal(t, "failed", b.RequestCounts.Failed, count)
	equal(t, "some are left out", len(u.results(b.ErrorFileID)) < count, true)
	equal(t, "it says so", strings.Contains(b.Errors.RawJSON(), "file_store_full"), true)
}

func TestAnotherJobUnderALinesIDIsNotItsAnswer(t *testing.T) {
	t.Parallel()
	fleet := weirtest.NewFleet(t, weirtest.NewProvider(t, sim.Config{}).Config(fast)+"tenants: {a: {key: a, max_queued: 1}}")
	first := fleet.Dispatcher()
	other, u := weirtest.Chat("chat", "Another"), userAt(t, first.URL, "a")
	first.As("a").Submit(other)
	b := u.until(u.start(lines(1)).ID, "it is held", heldBy("max_queued"))
	first.As("a").Submit(other, `"id":"`+b.ID+`-1"`, `"priority":"interactive"`)
	first.Stop(0)
	u = userAt(t, fleet.Serve().URL, "a")
	b = u.ended(b.ID, openai.BatchStatusCompleted)
	equal(t, "the line", u.results(b.ErrorFileID)["r0"].Get("error.code").Str, "id_conflict")
}

func TestOneTenantsOutputStopsAtItsShare(t *testing.T) {
	t.Parallel()
	u, _, _ := serve(t, fast, "queue: {max_file_bytes: 400KiB}\ntenants: {a: {key: a, max_queued: 1, limits: {rps: 20}}, b: {key: b}}")
	var text strings.Builder
	for range 200 {
		text.WriteString(weirtest.Chat("chat", "[out:1000]Hi") + "\n")
	}
	u.until(u.start(text.String()).ID, "it is held by its share", heldBy("its share"))
}
