package providers

import (
	"bytes"
	"strings"
)

// event is one server-sent event.
type event struct{ name, data string }

// sseReader splits a stream into events. It is handed bytes and does not ask
// for them, so its user knows when everything read so far has been dealt with.
type sseReader struct {
	partial []byte // a line whose end has not come
	name    string
	data    []byte // each line is followed by a newline
}

// feed calls handle for each event that chunk completes, until it returns false.
func (r *sseReader) feed(chunk []byte, handle func(event) bool) {
	for {
		line, rest, whole := bytes.Cut(chunk, []byte{'\n'})
		if !whole {
			r.partial = append(r.partial, line...)
			return
		}
		if len(r.partial) > 0 {
			line = append(r.partial, line...)
			r.partial = line[:0]
		}
		if ev, ok := r.line(line); ok && !handle(ev) {
			return
		}
		chunk = rest
	}
}

// finish hands over a last event that lacks its blank line.
func (r *sseReader) finish(handle func(event) bool) { r.feed([]byte("\n\n"), handle) }

func (r *sseReader) line(line []byte) (event, bool) {
	line = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte{'\r'}), []byte("\ufeff"))
	if len(line) == 0 {
		ev := event{r.name, string(bytes.TrimSpace(r.data))}
		r.name, r.data = "", r.data[:0]
		return ev, ev.data != ""
	}
	field, value, _ := bytes.Cut(line, []byte{':'})
	switch string(field) {
	case "", "id", "retry":
		return event{}, false
	case "event":
		r.name = string(bytes.TrimSpace(value))
		return event{}, false
	case "data":
		line = value
	}
	// A line that is no field counts as data: Gemini sends errors that way,
	// and anything else must be seen to be malformed, not skipped.
	r.data = append(append(r.data, line...), '\n')
	return event{}, false
}

// appendEvent writes an event whose data is JSON, in which a line break can only be spacing.
func appendEvent(dst []byte, name, data string) []byte {
	if name != "" {
		dst = append(append(append(dst, "event: "...), oneLine(name)...), '\n')
	}
	return append(append(append(dst, "data: "...), oneLine(data)...), "\n\n"...)
}

func oneLine(s string) string { return strings.ReplaceAll(strings.ReplaceAll(s, "\n", " "), "\r", " ") }
