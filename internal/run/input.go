package run

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/jobs"
)

const (
	maxLineBytes = jobs.MaxSubmissionBytes
	bufferBytes  = 256 << 10
)

// rawLine is one line of a file.
type rawLine struct {
	number int    // from 1
	offset int64  // of its first byte
	text   []byte // without its line end; valid until the next line is read
	cut    bool   // text is only the start of a line over the limit
	torn   bool   // the file ended before the line did
}

// eachLine visits every line of r, and keeps about limit bytes of each at most.
func eachLine(r io.Reader, limit int, visit func(rawLine) error) error {
	buffered := bufio.NewReaderSize(r, bufferBytes)
	l := rawLine{number: 1}
	for size := 0; ; {
		piece, err := buffered.ReadSlice('\n')
		size += len(piece)
		if l.cut = len(l.text) > limit; !l.cut {
			l.text = append(l.text, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if l.torn = errors.Is(err, io.EOF); err != nil && !l.torn {
			return err
		}
		if size == 0 {
			return nil
		}
		l.text = bytes.TrimSuffix(l.text, []byte("\n"))
		l.cut = len(l.text) > limit
		if err := visit(l); err != nil || l.torn {
			return err
		}
		l, size = rawLine{number: l.number + 1, offset: l.offset + int64(size), text: l.text[:0]}, 0
	}
}

// input is a file of requests. It stays open, so that every pass reads the same file.
type input struct{ file *os.File }

func openInput(path string) (input, error) {
	info, err := os.Stat(path)
	if err != nil {
		return input{}, fmt.Errorf("cannot read the requests: %w", err)
	}
	if !info.Mode().IsRegular() {
		return input{}, fmt.Errorf("%s is not a regular file, and a run reads its input more than once; save the requests to a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return input{}, fmt.Errorf("cannot read the requests: %w", err)
	}
	return input{file}, nil
}

// each visits the lines that are not blank, as UTF-8 with no space around them.
func (in input) each(visit func(rawLine) error) error {
	text := transform.NewReader(io.NewSectionReader(in.file, 0, math.MaxInt64), unicode.BOMOverride(transform.Nop))
	return eachLine(text, maxLineBytes, func(l rawLine) error {
		// Files joined end to end have a byte order mark in the middle.
		l.text = bytes.TrimSpace(bytes.TrimPrefix(l.text, []byte("\ufeff")))
		if len(l.text) == 0 && !l.cut {
			return nil
		}
		return visit(l)
	})
}

// count gives the number of lines, and refuses a file that is not meant to be read by line.
func (in input) count() (int, error) {
	var n int
	var opens, closes bool
	err := in.each(func(l rawLine) error {
		if n++; n == 1 {
			opens = bytes.HasPrefix(l.text, []byte("["))
		}
		closes = bytes.HasSuffix(l.text, []byte("]")) || l.cut
		return nil
	})
	switch name := in.file.Name(); {
	case err != nil:
		return 0, err
	case n == 0:
		return 0, fmt.Errorf("%s is empty; write one JSON request a line", name)
	case opens && closes:
		return 0, fmt.Errorf("%s is a JSON array, but a run needs one JSON object a line; convert it with jq -c '.[]'", name)
	}
	return n, nil
}
