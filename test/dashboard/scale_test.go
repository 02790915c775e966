package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestAThousandTenantsAndFiftyModelsUnderLiveUpdates(t *testing.T) {
	var config strings.Builder
	fmt.Fprintf(&config, "admin_key: admin\nproviders: {sim: {type: openai, base_url: %q, keys: [{secret: sim-key}]}}\nmodels:\n", weirtest.NewProvider(t, sim.Config{}).URL)
	for i := range 50 {
		fmt.Fprintf(&config, "  model-%02d: {provider: sim, limits: {rpm: 1}}\n", i)
	}
	config.WriteString("tenants:\n")
	for i := range 1000 {
		fmt.Fprintf(&config, "  tenant-%03[1]d: {key: key-%03[1]d}\n", i)
	}
	w := weirtest.Serve(t, config.String())
	submit := func(tenant, model string, n int) {
		for range n {
			w.As("key-" + tenant).Submit(weirtest.Chat("model-"+model, "Hello"))
		}
	}
	submit("900", "49", 5)
	p := newPage(t)
	p.signIn(w.URL, "admin")

	p.see(".finding", "model-49 is at its limit", "tenant-900")
	p.press("All 50 accounts")
	p.see(".budget:first-child", "model-49", "rpm binds")
	p.see(".pager", "1–8 of 50")

	p.press("Tenants")
	p.see("tbody tr:first-child", "tenant-900")
	p.press("Next")
	p.see(".pager", "26–50 of 1,000")
	p.enter("[name=q]", "tenant-0")
	p.see(".pager", "1–25 of 100")
	p.Eval("document.activeElement.setSelectionRange(2, 4)")
	submit("077", "00", 1)
	p.see("tbody tr:first-child", "tenant-077")
	if got := p.Eval("((e) => [e.value, e.selectionStart, e.selectionEnd])(document.activeElement)"); got != "tenant-0,2,4" {
		t.Errorf("after an update, the focus is on %s", got)
	}

	// Someone is in the list when another tenant becomes the busiest.
	p.Eval(`(document.querySelector("[aria-label='Pause tenant-020']").focus(), getSelection().selectAllChildren(document.activeElement.closest("tr").querySelector("a")))`)
	const where = "[scrollY > 0, scrollY, document.activeElement.ariaLabel, document.activeElement.getBoundingClientRect().top, getSelection()]"
	p.polled(1)
	before := p.Eval(where)
	submit("088", "01", 1)
	submit("088", "02", 1)
	submit("020", "49", 3)
	p.see("tbody tr", "tenant-020", "Active 3")
	p.see(".held", "Held still")
	if after := p.Eval(where); after != before || !strings.HasPrefix(after, "true,") || !strings.HasSuffix(after, ",tenant-020") {
		t.Errorf("scroll, focus and selection went from %s to %s", before, after)
	}
	p.Eval("(document.activeElement.blur(), getSelection().empty())")
	p.see("tbody tr:first-child", "tenant-088")
}
