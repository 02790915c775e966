package sim_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/sim"
)

func Example() {
	provider := sim.New(sim.Config{Limits: sim.Limits{RPM: 2}})
	client := &http.Client{Transport: provider}
	body := fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":%q}]}`, sim.Tagged("job-1", sim.Prompt(500, 20)))
	for range 3 {
		resp, err := client.Post("http://sim/v1/chat/completions", "application/json", strings.NewReader(body))
		if err != nil {
			fmt.Println(err)
			return
		}
		resp.Body.Close()
		fmt.Println(resp.StatusCode)
	}
	stats := provider.Stats()
	fmt.Println(stats.InputTokens, stats.OutputTokens, stats.ByTag["job-1"], stats.Binding)
	// Output:
	// 200
	// 200
	// 429
	// 1000 40 3 rpm
}
