package run

import (
	"encoding/binary"
	"fmt"
	"os"
)

// scratch is a temporary file that even a killed process does not leave behind, where the system
// lets an open file be removed.
type scratch struct {
	*os.File
	removed bool
}

func newScratch(size int64) (scratch, error) {
	file, err := os.CreateTemp("", "weir-run-")
	if err != nil {
		return scratch{}, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	s := scratch{file, os.Remove(file.Name()) == nil}
	if err := file.Truncate(size); err != nil {
		s.discard()
		return scratch{}, err
	}
	return s, nil
}

func (s scratch) discard() {
	_ = s.Close() // nothing in it is wanted
	if !s.removed {
		_ = os.Remove(s.Name())
	}
}

const cellBytes = int64(len(key{}) + 4)

// index maps keys to numbers above zero. It is a hash table in a file, never more than half full.
type index struct {
	scratch
	cells int64
}

func newIndex(keys int) (index, error) {
	cells := 2*int64(keys) + 1
	file, err := newScratch(cells * cellBytes)
	return index{file, cells}, err
}

// find gives k's number, or 0, and the place to put a new one.
func (x index) find(k key) (number uint32, place int64, err error) {
	var cell [cellBytes]byte
	for i := int64(binary.LittleEndian.Uint64(k[:]) >> 1); ; i++ {
		place = i % x.cells * cellBytes
		if _, err := x.ReadAt(cell[:], place); err != nil {
			return 0, 0, err
		}
		if number = binary.LittleEndian.Uint32(cell[len(k):]); number == 0 || key(cell[:]) == k {
			return number, place, nil
		}
	}
}

// update replaces k's number with next(number), and returns the old one.
func (x index) update(k key, next func(uint32) uint32) (uint32, error) {
	old, place, err := x.find(k)
	if err == nil {
		_, err = x.WriteAt(binary.LittleEndian.AppendUint32(k[:], next(old)), place)
	}
	return old, err
}
