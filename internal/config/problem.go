package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxProblems bounds the list for a file that is not a config at all.
const maxProblems = 100

// path leads from the top of the file to a key, as models."gpt-4.1".limits.rpm does.
type path struct {
	text   string
	parent *path
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// key gives the path of a key under p. The nil path is the top of the file.
func (p *path) key(names ...string) *path {
	for _, name := range names {
		if !plainName.MatchString(name) {
			name = strconv.Quote(name)
		}
		if p != nil {
			name = p.text + "." + name
		}
		p = &path{name, p}
	}
	return p
}

func (p *path) index(i int) *path {
	if p == nil {
		return nil
	}
	return &path{fmt.Sprintf("%s[%d]", p.text, i), p}
}

func top(names ...string) *path { return (*path)(nil).key(names...) }

// origin is where and how a key was written.
type origin struct {
	line int
	null bool
	text string // of a single value, before ${...} is expanded
}

type problem struct {
	line int
	text string
}

// report gathers every problem of one file, or of one tenant made at run time.
type report struct {
	file     string
	origins  map[string]origin
	silenced map[string]bool // paths whose value is unknown, so that nothing more is said of them
	problems []problem
}

func newReport(file string) *report {
	return &report{file: file, origins: map[string]origin{}, silenced: map[string]bool{}}
}

// add notes the first problem of a key, on its line or that of the nearest key above it.
func (r *report) add(at *path, format string, args ...any) {
	if r.unknown(at) {
		return
	}
	line := 0
	for p := at; p != nil && line == 0; p = p.parent {
		line = r.origins[p.text].line
	}
	r.addLine(line, at, format, args...)
	r.silenced[at.text] = true
}

func (r *report) addLine(line int, at *path, format string, args ...any) {
	if r.full() {
		return
	}
	text := fmt.Sprintf(format, args...)
	if at != nil {
		text = at.text + ": " + text
	}
	r.problems = append(r.problems, problem{line, text})
}

// unknown reports whether the value at a path was refused or is not for this role.
func (r *report) unknown(at *path) bool {
	for p := at; p != nil; p = p.parent {
		if r.silenced[p.text] {
			return true
		}
	}
	return false
}

func (r *report) written(at *path) bool {
	o, ok := r.origins[at.text]
	return ok && !o.null
}

// dangling notes that name is none of the known names of its kind.
func (r *report) dangling(at *path, kind, name string, known []string) {
	// A variable put in the wrong place may hold a secret, so show what was written.
	shown := cmp.Or(r.origins[at.text].text, name)
	r.add(at, "no %s is named %.80q; %s", kind, shown, r.suggest(name, known, "define it first"))
}

// suggest gives the way out of a wrong name: the one that was probably meant, or the choices.
func (r *report) suggest(name string, known []string, whenNone string) string {
	const most = 20
	if len(known) == 0 || r.full() {
		return whenNone
	}
	if near, ok := nearest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(known) > most {
		return fmt.Sprintf("use one of %s and %d more", strings.Join(known[:most], ", "), len(known)-most)
	}
	return "use one of " + strings.Join(known, ", ")
}

func nearest(name string, known []string) (string, bool) {
	if len(name) > maxName {
		return "", false
	}
	best, least := "", min(len(name)/4+2, 4)
	for _, k := range known {
		a, b := strings.ToLower(name), strings.ToLower(k)
		d := levenshtein.ComputeDistance(a, b)
		if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
			d = 1 // two letters swapped are one slip
		}
		if d < least {
			best, least = k, d
		}
	}
	return best, best != ""
}

// err lists the problems in the file's order, one a line, or is nil.
func (r *report) err() error {
	shown := r.problems[:min(len(r.problems), maxProblems)]
	slices.SortStableFunc(shown, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, p := range shown {
		switch {
		case p.line > 0:
			errs = append(errs, fmt.Errorf("%s:%d: %s", r.file, p.line, p.text))
		case r.file != "":
			errs = append(errs, fmt.Errorf("%s: %s", r.file, p.text))
		default:
			errs = append(errs, errors.New(p.text))
		}
	}
	if r.full() {
		errs = append(errs, fmt.Errorf("there are more problems; fix these %d first", maxProblems))
	}
	return errors.Join(errs...)
}

// full reports whether further problems would go unlisted.
func (r *report) full() bool { return len(r.problems) > maxProblems }
