package node

import (
	"os"
	"path/filepath"
)

const (
	// spareBytes is held in a file, and given up when something else has filled the disk. It is enough
	// for Weir to go on leading, refusing new jobs in words, and erasing old ones.
	spareBytes = 8 << 20
	leastFree  = 1 << 20
)

// disk is the one under a data directory.
type disk string

func (d disk) spare() string { return filepath.Join(string(d), "spare") }

func (d disk) keepSpare() {
	if _, err := os.Stat(d.spare()); err == nil {
		return
	}
	if free, err := d.free(); err == nil && free > 4*spareBytes && os.WriteFile(d.spare(), make([]byte, spareBytes), 0o600) != nil {
		d.dropSpare()
	}
}

func (d disk) dropSpare() { _ = os.Remove(d.spare()) } // there may be none

// makeRoom gives up the spare, and reports whether a server could then write.
func (d disk) makeRoom() bool {
	d.dropSpare()
	free, err := d.free()
	return err != nil || free >= leastFree
}
