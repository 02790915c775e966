package config

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle is how long files must stay as they are before they are believed.
	settle = 300 * time.Millisecond
	// settleShorter is for a config with fewer keys than the last. A file that is cut short can be valid,
	// and the work of a tenant that it leaves out would be lost for good.
	settleShorter = 3 * time.Second
	// lookEvery finds the changes that raise no event, as on a network file system.
	lookEvery = 5 * time.Second
)

// Watch reads from's file again on each signal, and whenever it or a file that it names has changed, until
// ctx ends. It gives reload the new config or what is wrong with it.
//
// Events only say when to look, and contents decide. So it makes no difference whether a file is written
// in place, replaced, or reached through a link that has been swapped.
func Watch(ctx context.Context, from *Config, signals <-chan os.Signal, log *slog.Logger, reload func(*Config, error)) {
	w := watcher{origin: from.Origin, known: from.Origin.sources, reload: reload}
	var events <-chan fsnotify.Event
	var failures <-chan error
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("file events are not available, so the config is only polled", "every", lookEvery, "error", err)
	} else {
		defer notifier.Close()
		events, failures = notifier.Events, notifier.Errors
	}
	timer, soon := time.NewTimer(0), true
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			w.deliver(w.read(time.Now()))
		case <-events:
		case err := <-failures:
			_ = err // events were lost, which is as good a reason to look
		case now := <-timer.C:
			if notifier != nil {
				w.follow(notifier)
			}
			w.look(now)
			if soon = false; w.pending == nil {
				timer.Reset(lookEvery)
				continue
			}
		}
		// A busy neighbour, such as a log, must not put the look off.
		if !soon {
			soon = true
			timer.Reset(settle)
		}
	}
}

type watcher struct {
	origin  Origin   // of the last good config
	known   *sources // as last delivered, good or not
	pending *reading
	reload  func(*Config, error)
}

// reading is one attempt to load the files.
type reading struct {
	config  *Config
	err     error
	sources *sources
	due     time.Time // when it is believed, if they stay as they are
}

func (w *watcher) read(now time.Time) *reading {
	r := &reading{sources: newSources(true), due: now.Add(settle)}
	if w.origin.File == "" {
		r.err = errors.New("this process started with no config file; restart it to read one")
		return r
	}
	r.config, r.err = load(w.origin.File, w.origin.Role, w.origin.lookupEnv, r.sources)
	if r.err == nil && r.config.Origin.keys < w.origin.keys {
		r.due = now.Add(settleShorter)
	}
	return r
}

func (w *watcher) look(now time.Time) {
	switch {
	case !w.known.changed():
		w.pending = nil
	case w.pending == nil || w.pending.sources.changed():
		w.pending = w.read(now)
	case !now.Before(w.pending.due):
		w.deliver(w.pending)
	}
}

func (w *watcher) deliver(r *reading) {
	if w.known, w.pending = r.sources, nil; r.err == nil {
		w.origin = r.config.Origin
	}
	w.reload(r.config, r.err)
}

// follow watches folders, since a watch on a file ends when the file is replaced.
func (w *watcher) follow(notifier *fsnotify.Watcher) {
	for file := range w.known.sums {
		_ = notifier.Add(filepath.Dir(file)) // what cannot be watched is still polled
		if target, err := filepath.EvalSymlinks(file); err == nil {
			_ = notifier.Add(filepath.Dir(target))
		}
	}
}
