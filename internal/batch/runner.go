package batch

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/tenants"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/jobs"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// Runner runs batches and deletes expired files, for one term of one leader.
type Runner struct {
	Options
	files     *jobs.Files
	validator chan struct{} // holds one token while an input is validated
	untidy    chan struct{} // something may have to be deleted
	tasks     sync.WaitGroup

	mu       sync.Mutex
	caughtUp bool                // every unfinished batch has its mailbox
	running  map[string]*mailbox // by the batch's id
	stock    map[string]item     // every record, by its key
	tidyAt   jobs.Time           // when the next of them expires
}

// mailbox is how the rest of the leader reaches one batch's run. Runner.mu guards its fields.
type mailbox struct {
	key, tenant, input string
	wake               chan struct{}
	stop               context.CancelFunc

	cancelled bool
	ended     []int // lines whose jobs have ended
	// The sequences of the first results that must not expire: among those of the lines
	// in ended, and among those that the run has taken and not stored, which is 0 until it knows.
	heldForEnded, heldForTaken uint64
}

const nothingHeld = math.MaxUint64

// NewRunner returns a Runner that does nothing until Run.
func NewRunner(opt Options) *Runner {
	return &Runner{
		Options: opt, files: opt.Store.Files(opt.Config.Get().NATS.Replicas), validator: make(chan struct{}, 1), untidy: make(chan struct{}, 1),
		running: map[string]*mailbox{}, stock: map[string]item{},
	}
}

// Run works until ctx ends. It outlasts any failure of its own stream, which jobs and live calls can do without.
func (r *Runner) Run(ctx context.Context) error {
	defer r.tasks.Wait()
	defer r.Tenants.Follow(func(c tenants.Change) {
		if c.Gone {
			raise(r.untidy)
		}
	})()
	r.tasks.Go(func() { r.keepTidy(ctx) })
	caughtUp := func() { r.locked(func() { r.caughtUp = true }); raise(r.untidy) }
	for wait := time.Second; ; wait = min(2*wait, time.Minute) {
		err := r.files.Watch(ctx, allRecords, caughtUp, func(v jobs.Value) { r.onRecord(ctx, v) })
		if ctx.Err() == nil {
			r.Log.Warn("batches are not being started", "error", err)
			if r.files.Absent(ctx) {
				caughtUp()
			}
		}
		if !pause(ctx, wait) {
			return ctx.Err()
		}
	}
}

func (r *Runner) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *Runner) onRecord(ctx context.Context, v jobs.Value) {
	var f fileRecord
	var b batchRecord
	switch {
	case strings.HasPrefix(v.Key, fileKind) && wire.Decode(v.Data, &f) == nil:
		r.note(v.Key, item{tenant: f.Tenant, expires: f.Expires, files: []string{f.Content.ID}})
	case !strings.HasPrefix(v.Key, batchKind) || wire.Decode(v.Data, &b) != nil:
	case b.Told:
		r.note(v.Key, item{tenant: b.Tenant, expires: b.expires()})
	default:
		r.note(v.Key, item{tenant: b.Tenant, expires: math.MaxInt64, files: []string{b.Output.ID, b.Failures.ID}})
		r.locked(func() { r.attend(ctx, &b) })
	}
}

// attend makes sure that a batch has a run, and that the run knows if the batch is cancelled.
func (r *Runner) attend(ctx context.Context, b *batchRecord) {
	box := r.running[b.ID]
	if box == nil {
		box = &mailbox{key: b.key(), tenant: tenants.NameOf(b.Tenant), input: b.Input.ID, wake: make(chan struct{}, 1), heldForEnded: nothingHeld}
		r.running[b.ID] = box
		life, stop := context.WithCancel(ctx)
		box.stop = stop
		r.tasks.Go(func() {
			defer stop()
			// When the term ends the mailbox stays, and with it the hold on results, for the last sweep.
			if r.persist(life, box); ctx.Err() == nil {
				r.locked(func() { delete(r.running, b.ID) })
				raise(r.untidy)
			}
		})
	}
	if b.Status == cancelling && !box.cancelled {
		box.cancelled = true
		raise(box.wake)
	}
}

// persist starts a batch's run again from its record until the batch has ended or ctx has.
func (r *Runner) persist(ctx context.Context, box *mailbox) {
	for wait := firstBackoff; ; wait = min(2*wait, maxBackoff) {
		r.locked(func() { box.heldForTaken = 0 })
		began := time.Now()
		err := r.resume(ctx, box)
		if err == nil || ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errStale) && !errors.Is(err, jobs.ErrChanged) {
			r.Log.Warn("a batch goes on from what it last stored", "batch", idOf(box.key), "error", err)
		}
		if time.Since(began) > time.Minute {
			wait = firstBackoff
		}
		if !pause(ctx, wait) {
			return
		}
	}
}

// Ended must be told of each result that the leader sees. It is quick, and calls nothing.
func (r *Runner) Ended(result jobs.Result) {
	if !strings.HasPrefix(result.ID, batchPrefix) {
		return
	}
	id, number, _ := strings.Cut(result.ID, "-")
	n, err := strconv.Atoi(number)
	r.mu.Lock()
	defer r.mu.Unlock()
	if box := r.running[id]; box != nil && err == nil && box.tenant == result.Tenant {
		box.ended, box.heldForEnded = append(box.ended, n-1), min(box.heldForEnded, result.Seq)
		raise(box.wake)
	}
}

// Collected is the sequence up to which no batch needs any of the results that Ended has been told of.
func (r *Runner) Collected() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.caughtUp {
		return 0
	}
	first := uint64(nothingHeld)
	for _, box := range r.running {
		first = min(first, box.heldForEnded, box.heldForTaken)
	}
	return max(first, 1) - 1
}

// raise wakes a loop without blocking.
func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
