package config

import (
	"crypto/sha256"
	"fmt"
	"os"
)

// sources remembers what the files behind a config held, so that a change to any of them shows.
type sources struct {
	sums map[string][sha256.Size]byte // by path; zero for a file that could not be read
	// again is set on a reload, when a pipe or a terminal would block or give nothing.
	again bool
}

func newSources(again bool) *sources { return &sources{map[string][sha256.Size]byte{}, again} }

func (s *sources) read(file string) ([]byte, error) {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		if s.again {
			return nil, fmt.Errorf("%q is not a plain file, so it cannot be read again", file)
		}
		return readBounded(file)
	}
	data, err := readBounded(file)
	if s.sums[file] = [sha256.Size]byte{}; err == nil {
		s.sums[file] = sha256.Sum256(data)
	}
	return data, err
}

func (s *sources) changed() bool {
	now := newSources(true)
	for file, sum := range s.sums {
		if _, _ = now.read(file); now.sums[file] != sum {
			return true
		}
	}
	return false
}
