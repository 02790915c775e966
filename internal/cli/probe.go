package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func probeCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "probe URL",
		Short:   "Check a health endpoint, where there is no shell or curl",
		Long:    "Exit with 0 if a GET of the URL is answered with 200. Otherwise say why, and exit with 1.",
		Example: "  weir probe http://127.0.0.1:8080/readyz",
		Args:    oneArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, args[0], nil)
			if err != nil || request.URL.Host == "" {
				return fmt.Errorf("give a whole URL, as in: %s", strings.TrimSpace(cmd.Example))
			}
			client := http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
			response, err := client.Do(request)
			if err != nil {
				return exitError{code: 1, err: err}
			}
			defer response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
			reason, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status is enough without it
			return exitError{code: 1, err: fmt.Errorf("status %d: %s", response.StatusCode, printable(strings.TrimSpace(string(reason))))}
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 3*time.Second, "how long to wait for the answer")
	return cmd
}
