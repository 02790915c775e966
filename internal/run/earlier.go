package run

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/weir/weir/internal/requestfile"
)

// title weighs whether earlier results are this input's, so that the run may rewrite them.
type title struct {
	origin  string
	wanted  int  // records of lines that are in the input
	strays  int  // answers to lines that are not
	foreign bool // a stray came from another input file
}

func (t *title) add(r *result, wanted bool) {
	switch {
	case wanted:
		t.wanted++
	case r.failure == nil:
		t.strays++
		t.foreign = t.foreign || r.origin != t.origin
	}
}

func (t *title) check(o *Options) error {
	if t.foreign || t.strays > 0 && t.wanted == 0 {
		return fmt.Errorf("%s holds the results of another run (other requests, or another --model); choose another -o, or delete it and any %s",
			o.Output, stateOf(o.Output))
	}
	return nil
}

// eachResult visits the results in an output file, if there is one, and refuses a file that holds anything else.
func eachResult(path string, visit func(result) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var found bool
	return requestfile.Split(file, math.MaxInt32, func(l requestfile.Raw) error {
		text := bytes.Trim(l.Text, "\x00\ufeff \t\r") // a power cut can leave zeros at the end
		if r, ok := parseResult(text); ok {
			found = true
			return visit(r)
		}
		n := min(len(text), len(resultStart))
		if len(text) == 0 || l.Torn && (found || string(text[:n]) == resultStart[:n]) {
			return nil
		}
		return fmt.Errorf("%s exists, and its line %d is not a result of weir run; choose another -o, or delete it", path, l.Number)
	})
}

// checkOutput refuses an output that is not this run's to rewrite. If the output is already all that
// the run would write, it gives the summary.
func checkOutput(p *plan, origin string, o *Options) (*Summary, error) {
	if info, err := os.Stat(o.Output); err == nil {
		in, err := p.in.file.Stat()
		switch {
		case err != nil:
			return nil, err
		case os.SameFile(in, info):
			return nil, fmt.Errorf("%s is the input; choose another -o", o.Output)
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is not a regular file, and a run resumes from its output; name a file with -o", o.Output)
		}
	}
	title := title{origin: origin}
	sum := &Summary{Lines: p.lines, Output: o.Output}
	complete := true
	err := eachResult(o.Output, func(r result) error {
		wanted, err := p.has(r.key)
		title.add(&r, wanted)
		if complete = complete && sum.Reused < p.lines; complete && err == nil {
			var s slot
			s, err = p.slot(sum.Reused)
			complete = s.Key == r.key && !r.place(origin, s) && (s.Bad || o.standing(&r) != unfinished)
			sum.Reused++
			sum.CostUSD += r.cost
			sum.count(&r)
		}
		return err
	})
	if err := cmp.Or(err, title.check(o)); err != nil || !complete || sum.Reused < p.lines {
		return nil, err
	}
	return sum, nil
}

// markEarlier marks the lines that already have a result, and changes no file.
func markEarlier(p *plan, o *Options) error {
	origin, err := originOf(o.Input, o.Output)
	if err != nil {
		return err
	}
	if _, err := checkOutput(p, origin, o); err != nil {
		return err
	}
	mark := func(r result, at extent) error {
		_, err := p.mark(r.key, o.standing(&r), at)
		return err
	}
	file, err := os.Open(stateOf(o.Output).journal())
	if errors.Is(err, fs.ErrNotExist) {
		return eachResult(o.Output, func(r result) error { return mark(r, extent{}) })
	}
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = scanJournal(file, func(note) error { return nil }, mark)
	return err
}
