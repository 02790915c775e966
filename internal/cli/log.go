package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/telemetry"
)

func addLogFlags(cmd *cobra.Command) {
	cmd.Flags().String("log-format", "", "`format` of the log: text (the default) or json; also WEIR_LOG_FORMAT")
	cmd.Flags().String("log-level", "", "least `level` to log: debug, info (the default), warn or error; also WEIR_LOG_LEVEL")
}

func openLog(cmd *cobra.Command) (*slog.Logger, error) {
	setting := func(name, variable string) string {
		if flag := cmd.Flag(name); flag.Changed {
			return flag.Value.String()
		}
		return os.Getenv(variable)
	}
	return telemetry.NewLog(cmd.ErrOrStderr(), setting("log-format", "WEIR_LOG_FORMAT"), setting("log-level", "WEIR_LOG_LEVEL"))
}
