package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
)

const adminTimeout = time.Minute

// admin is a client of the admin API, set up by the flags that every operator's command has.
type admin struct {
	server string
	json   bool
}

func (a *admin) addFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.server, "server", "http://127.0.0.1:8080", "`URL` of a running Weir; its admin_key goes in WEIR_ADMIN_KEY")
	cmd.PersistentFlags().BoolVar(&a.json, "json", false, "print the server's JSON")
}

// callAdmin sends a request and prints the answer: as it came with --json, and otherwise through show.
func callAdmin[T any](a *admin, cmd *cobra.Command, method, path string, body []byte, show func(io.Writer, T)) error {
	server := strings.TrimSuffix(strings.TrimRight(a.server, "/"), "/v1")
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	request, err := http.NewRequestWithContext(cmd.Context(), method, server+"/admin/v1"+path, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("--server is not a URL: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	if key := strings.TrimSpace(os.Getenv("WEIR_ADMIN_KEY")); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	// A redirect would turn a change into a read, which would then look like a success.
	client := http.Client{Timeout: adminTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%w; start Weir, or name it with --server", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	var answer T
	if response.StatusCode >= http.StatusMultipleChoices || json.Unmarshal(data, &answer) != nil {
		reason := cmp.Or(gjson.GetBytes(data, "error.message").String(), "the answer ("+response.Status+") is not Weir's; check --server")
		return exitError{code: 1, err: errors.New(printable(reason))}
	}
	if a.json {
		fmt.Fprintf(cmd.OutOrStdout(), "%s\n", harmlessJSON(data))
	} else {
		show(cmd.OutOrStdout(), answer)
	}
	return nil
}

// harmlessJSON escapes the characters beyond ASCII that JSON allows in a string but a terminal would act on.
func harmlessJSON(data []byte) (out []byte) {
	for _, r := range string(data) {
		if r < unicode.MaxASCII || unicode.IsGraphic(r) {
			out = append(out, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
