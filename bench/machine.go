package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

func (b *bench) describeMachine(ctx context.Context) {
	memory := "unknown"
	if kb, ok := procKB("/proc/meminfo", "MemTotal"); ok {
		memory = fmt.Sprintf("%.0f GiB", float64(kb)/(1<<20))
	}
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	b.text("# Weir benchmark")
	b.table([]string{"Setting", "Value"}, [][]string{
		{"Command", "`" + strings.Join(append([]string{"go run ./bench"}, os.Args[1:]...), " ") + "`"},
		{"Date", time.Now().UTC().Format(time.DateTime) + " UTC"},
		{"Processor", fmt.Sprintf("%d cores, %s", runtime.NumCPU(), cmp.Or(procField("/proc/cpuinfo", "model name"), "unknown model"))},
		{"Memory", memory},
		{"Load average at the start", cmp.Or(lastMinute, "unknown")},
		{"Write and fsync of 4 KB, median", fsyncTime(b.dir)},
		{"System", runtime.GOOS + "/" + runtime.GOARCH + ", " + runtime.Version()},
		{"Checkout", firstLine(ctx, "git", "describe", "--always", "--dirty")},
		{"NATS, with `sync_interval: always`", firstLine(ctx, b.natsServer, "--version")},
		{"Redis, with no persistence", firstLine(ctx, "redis-server", "--version")},
		{"Request sizes", b.trace.credit},
	})
	b.text("The provider is Weir's simulator. It, the load generator and every server share these cores.")
}

func firstLine(ctx context.Context, program string, args ...string) string {
	said, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return "not found"
	}
	line, _, _ := strings.Cut(string(said), "\n")
	return line
}

// fsyncTime describes the disk, which bounds every durable path.
func fsyncTime(dir string) string {
	file, err := os.Create(filepath.Join(dir, "fsync"))
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	times, block := make([]time.Duration, 50), make([]byte, 4096)
	for i := range times {
		began := time.Now()
		if _, err := file.Write(block); err != nil {
			return err.Error()
		}
		if err := file.Sync(); err != nil {
			return err.Error()
		}
		times[i] = time.Since(began)
	}
	return millis(percentile(times, 0.5))
}

// procField reads a "name: value" line. It is empty on a system with no /proc.
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procKB(path, name string) (int, bool) {
	kb, err := strconv.Atoi(strings.TrimSuffix(procField(path, name), " kB"))
	return kb, err == nil
}

// footprint is what processes have used since they started. It is zero on a system with no /proc.
type footprint struct {
	cpu    time.Duration
	peakKB int // the sum of each one's peak resident set
}

func footprintOf(processes []*process) footprint {
	const tick = time.Second / 100 // USER_HZ
	var sum footprint
	for _, p := range processes {
		folder := fmt.Sprint("/proc/", p.cmd.Process.Pid)
		stat, _ := os.ReadFile(folder + "/stat")
		// The command's name, in brackets, may hold spaces. utime and stime are the 12th and 13th after it.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 13 {
			return footprint{}
		}
		for _, field := range fields[11:13] {
			ticks, _ := strconv.Atoi(field)
			sum.cpu += time.Duration(ticks) * tick
		}
		kb, _ := procKB(folder+"/status", "VmHWM")
		sum.peakKB += kb
	}
	return sum
}
