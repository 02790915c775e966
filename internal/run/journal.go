package run

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/weir/weir/internal/requestfile"
)

const journalHeader = `{"weir_run_journal":1}`

// note is a record that a line's job is about to be sent, or that it was withdrawn unpaid.
type note struct {
	Key       key     `json:"key"`
	Job       string  `json:"job,omitempty"`
	Line      uint32  `json:"line,omitempty"`
	CustomID  string  `json:"custom_id,omitempty"`
	Worst     float64 `json:"worst,omitempty"` // the most it should cost
	Withdrawn bool    `json:"withdrawn,omitempty"`
}

func (n *note) encode() []byte { return append(appendJSON(nil, n), '\n') }

// journal is an append-only file of notes and results, one a line.
type journal struct {
	file *os.File

	mu   sync.Mutex
	size int64
	next *commit // takes records until its turn to be written

	writing sync.Mutex
	broken  error // after a failed write, no later offset can be trusted
}

// commit is the records that share one fsync.
type commit struct {
	records [][]byte
	done    chan struct{}
	err     error
}

// createJournal starts a journal with the results that the output already has.
func createJournal(s state, output string) error {
	file, err := os.OpenFile(s.draft(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, bufferBytes)
	_, _ = w.WriteString(journalHeader + "\n") // Flush reports it
	err = eachResult(output, func(r result) error {
		_, err := w.Write(r.encode())
		return err
	})
	if err := errors.Join(err, w.Flush(), file.Sync(), file.Close(), os.RemoveAll(s.queue())); err != nil {
		return errors.Join(err, os.Remove(s.draft()))
	}
	if err := os.Rename(s.draft(), s.journal()); err != nil {
		return err
	}
	return errors.Join(syncFolder(string(s)), syncFolder(filepath.Dir(string(s))))
}

// scanJournal visits a journal's records and gives the size of its whole lines. A record that a
// crash left damaged was never acknowledged, and is passed over.
func scanJournal(file *os.File, onNote func(note) error, onResult func(result, extent) error) (size int64, err error) {
	foreign := fmt.Errorf("%s was not written by this version of weir run; finish the run with the version that began it, or delete its folder", file.Name())
	err = requestfile.Split(io.NewSectionReader(file, 0, math.MaxInt64), math.MaxInt, func(l requestfile.Raw) error {
		if l.Torn {
			return nil
		}
		size = l.Offset + int64(len(l.Text)) + 1
		if l.Number == 1 && string(l.Text) != journalHeader {
			return foreign
		}
		if bytes.HasPrefix(l.Text, []byte(resultStart)) {
			if r, ok := parseResult(l.Text); ok {
				return onResult(r, extent{l.Offset, uint32(len(l.Text) + 1)})
			}
		} else if n := new(note); l.Number > 1 && json.Unmarshal(l.Text, n) == nil {
			return onNote(*n)
		}
		return nil
	})
	if err == nil && size == 0 {
		return 0, foreign
	}
	return size, err
}

// append returns once the record is on disk. Concurrent calls share an fsync.
func (j *journal) append(record []byte) (extent, error) {
	j.mu.Lock()
	leads := j.next == nil
	if leads {
		j.next = &commit{done: make(chan struct{})}
	}
	c, at := j.next, extent{j.size, uint32(len(record))}
	c.records = append(c.records, record)
	j.size += int64(len(record))
	j.mu.Unlock()
	if leads {
		j.write(c, at.Offset)
	}
	<-c.done
	return at, c.err
}

func (j *journal) write(c *commit, offset int64) {
	defer close(c.done)
	j.writing.Lock()
	defer j.writing.Unlock()
	j.mu.Lock()
	j.next = nil
	j.mu.Unlock()
	if j.broken == nil {
		if _, j.broken = j.file.WriteAt(bytes.Join(c.records, nil), offset); j.broken == nil {
			j.broken = j.file.Sync()
		}
	}
	c.err = j.broken
}

func (j *journal) read(at extent) (result, error) {
	text := make([]byte, at.Length)
	if _, err := j.file.ReadAt(text, at.Offset); err != nil {
		return result{}, err
	}
	r, ok := decodeResult(text)
	if !ok {
		return r, fmt.Errorf("%s was changed during the run", j.file.Name())
	}
	return r, nil
}
