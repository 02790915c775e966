package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"

	"github.com/prometheus/procfs"
)

// listenersOn finds the processes that listen on an address's port, and their descendants. They are
// for footprintOf alone, and belong to no site. There are none where /proc is missing or hides them.
func listenersOn(address string) []*process {
	_, port, _ := net.SplitHostPort(address)
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	const listening = 0x0A
	v4, _ := fs.NetTCP()  //nolint:staticcheck // netlink would take a library more, for a look at one port
	v6, _ := fs.NetTCP6() //nolint:staticcheck // the same
	sockets := map[string]bool{}
	for _, s := range slices.Concat(v4, v6) {
		if s.St == listening && fmt.Sprint(s.LocalPort) == port {
			sockets[fmt.Sprintf("socket:[%d]", s.Inode)] = true
		}
	}
	all, _ := fs.AllProcs()
	var pids []int
	children := map[int][]int{}
	for _, p := range all {
		if files, _ := p.FileDescriptorTargets(); slices.ContainsFunc(files, func(file string) bool { return sockets[file] }) {
			pids = append(pids, p.PID)
		} else if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	var found []*process
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		found = append(found, &process{cmd: &exec.Cmd{Process: &os.Process{Pid: pids[i]}}})
	}
	return found
}
