package run

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/weir/weir/internal/requestfile"
)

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

func (in input) fromStart() io.Reader { return io.NewSectionReader(in.file, 0, math.MaxInt64) }

// count gives the number of lines, and refuses a file that is not meant to be read by line.
func (in input) count() (int, error) {
	n, err := requestfile.Count(in.fromStart())
	if errors.Is(err, requestfile.ErrEmpty) || errors.Is(err, requestfile.ErrArray) {
		err = fmt.Errorf("%s %w", in.file.Name(), err)
	}
	return n, err
}
