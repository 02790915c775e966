package weirtest

import (
	"bufio"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"
)

// Event is a server-sent event or, with only Comment set, a comment.
type Event struct{ ID, Name, Data, Comment string }

// Events reads server-sent events as they arrive.
func Events(body io.Reader) iter.Seq[Event] {
	lines := bufio.NewReader(body)
	return func(yield func(Event) bool) {
		var e Event
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			switch {
			case field == "id":
				e.ID = value
			case field == "event":
				e.Name = value
			case field == "data":
				e.Data = value
			case value != "":
				if !yield(Event{Comment: value}) {
					return
				}
			case !yield(e):
				return
			default:
				e = Event{}
			}
		}
	}
}

// Events lists the server-sent events in the body.
func (r Response) Events() []Event { return slices.Collect(Events(strings.NewReader(r.Body))) }

// Breakers collects the changes of state that a cluster's breakers publish.
type Breakers struct {
	mu      sync.Mutex
	changes []string
}

// WatchBreakers collects changes from now on.
func (c *Cluster) WatchBreakers() *Breakers {
	b, nc := &Breakers{}, c.Connect()
	_, err := nc.Subscribe("weir.system.breakers", func(msg *nats.Msg) {
		change := gjson.ParseBytes(msg.Data)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.changes = append(b.changes, change.Get("level").Str+" "+change.Get("name").Str+" "+change.Get("state").Str+": "+change.Get("reason").Str)
	})
	if err == nil {
		err = nc.Flush()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return b
}

// Changes lists what has been published, each as "level name state: reason".
func (b *Breakers) Changes() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.changes)
}

// Saw gives a condition that holds once a change starts with prefix.
func (b *Breakers) Saw(prefix string) func() bool {
	return func() bool {
		return slices.ContainsFunc(b.Changes(), func(change string) bool { return strings.HasPrefix(change, prefix) })
	}
}
