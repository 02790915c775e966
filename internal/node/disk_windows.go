package node

import "golang.org/x/sys/windows"

const errDiskFull = windows.ERROR_DISK_FULL

func (d disk) free() (int64, error) {
	var free uint64
	dir, err := windows.UTF16PtrFromString(string(d))
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(dir, &free, nil, nil)
	}
	return int64(free), err
}
