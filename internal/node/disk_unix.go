//go:build unix

package node

import "syscall"

const errDiskFull = syscall.ENOSPC

func (d disk) free() (int64, error) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(string(d), &fs)
	return int64(fs.Bavail) * int64(fs.Bsize), err //nolint:unconvert // the fields' types differ between systems
}
