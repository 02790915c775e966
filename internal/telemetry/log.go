package telemetry

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// NewLog makes a server's log. An empty format is text, and an empty level is info.
func NewLog(w io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	level = strings.ToLower(strings.TrimSpace(level))
	if least.UnmarshalText([]byte(strings.Replace(cmp.Or(level, "info"), "warning", "warn", 1))) != nil {
		return nil, fmt.Errorf("the log level is %.40q; use debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch strings.ToLower(strings.TrimSpace(format)) {
	case "", "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("the log format is %.40q; use text or json", format)
}
