package node

import (
	"os"
	"path/filepath"
)

const (
	// spareBytes is held in a file, and given up when something else has filled the disk. It is enough
	// for Weir to go on leading, and so to erase old jobs and say why it refuses new ones.
	spareBytes = 8 << 20
	leastFree  = 1 << 20
)

// disk is the one under a data directory.
type disk string

func (d disk) spare() string { return filepath.Join(string(d), "spare") }

// tendSpare holds the spare while there is plenty of room, and gives it up before a write would fail.
func (d disk) tendSpare() {
	free, err := d.free()
	if err != nil {
		return
	}
	_, absent := os.Stat(d.spare())
	if free < leastFree || (absent != nil && free > 4*spareBytes && os.WriteFile(d.spare(), make([]byte, spareBytes), 0o600) != nil) {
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
