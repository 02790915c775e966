package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const startTimeout = time.Minute

// ports hands out loopback addresses from below the range that the system gives to outgoing
// connections, so that none takes the port of a server between its kill and its restart.
type ports struct{ next atomic.Uint32 }

func newPorts() *ports {
	p := new(ports)
	p.next.Store(rand.Uint32())
	return p
}

func (p *ports) free() (address string) {
	const first, span = 20_000, 10_000
	for range span {
		if address = fmt.Sprint("127.0.0.1:", first+p.next.Add(1)%span); checkFree(address) == nil {
			break
		}
	}
	return address // if none is free, the server that gets this one says so
}

func checkFree(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// site is one scenario's folder and processes.
type site struct {
	*bench
	// ctx ends, with the cause, when a process dies unasked or the scenario overruns.
	ctx       context.Context
	fail      context.CancelCauseFunc
	deadline  *time.Timer
	dir       string
	programs  string // the folder of Weir's binaries
	settings  string // YAML added to Weir's config
	processes []*process
	cleanups  []func()
}

// newSite gives a site that must be closed. The scenario is given up after limit.
func (b *bench) newSite(ctx context.Context, name string, limit time.Duration) (*site, error) {
	dir, err := os.MkdirTemp(b.dir, strings.ReplaceAll(name, "/", "-")+"-")
	if err != nil {
		return nil, err
	}
	s := &site{bench: b, dir: dir, programs: b.bin}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	s.deadline = time.AfterFunc(limit, func() { s.fail(fmt.Errorf("not finished after %v", limit)) })
	return s, nil
}

// close ends all that the site started. It adds to *err why the site failed, if it did.
func (s *site) close(err *error) {
	s.deadline.Stop()
	if cause := context.Cause(s.ctx); cause != nil && !errors.Is(*err, cause) {
		*err = errors.Join(cause, *err)
	}
	s.fail(nil)
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	for _, p := range s.processes {
		p.kill()
	}
	if !s.keep {
		_ = os.RemoveAll(s.dir) // its parent is removed at the end
	}
}

// process is a server that can be killed and started again.
type process struct {
	site    *site
	name    string
	address string // it has started once this accepts
	argv    []string

	cmd      *exec.Cmd
	killed   atomic.Bool
	starting atomic.Bool // it may end unasked
	exited   chan struct{}
}

// launch starts a server and waits until it accepts connections at address.
func (s *site) launch(name, address string, argv ...string) (*process, error) {
	p := &process{site: s, name: name, address: address, argv: argv}
	s.processes = append(s.processes, p)
	return p, p.start()
}

// command runs in the site's folder and appends its output to a log there, which the caller closes.
func (s *site) command(name string, argv ...string) (*exec.Cmd, *os.File, error) {
	log, err := os.OpenFile(filepath.Join(s.dir, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(s.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	return cmd, log, nil
}

func (p *process) start() error {
	cmd, log, err := p.site.command(p.name, p.argv...)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%s is not on PATH; install it, or leave out the scenarios that need it with -only", p.argv[0])
	} else if err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	p.cmd, p.exited = cmd, make(chan struct{})
	p.killed.Store(false)
	go func() {
		defer close(p.exited)
		if _ = cmd.Wait(); !p.killed.Load() && !p.starting.Load() {
			p.site.fail(exitedError(p.name, cmd, log))
		}
	}()
	return await(p.site.ctx, p.name+" to listen", startTimeout, func() error {
		conn, err := net.Dial("tcp", p.address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// kill sends SIGKILL and waits for the process to end.
func (p *process) kill() {
	if p.cmd != nil {
		p.killed.Store(true)
		_ = p.cmd.Process.Kill() // it may have ended already
		<-p.exited
	}
}

// terminate sends SIGTERM and waits for the process to end, which it must do with success.
func (p *process) terminate() error {
	p.killed.Store(true)
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop %s: %w", p.name, err)
	}
	if <-p.exited; !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s answered SIGTERM with %v", p.name, p.cmd.ProcessState)
	}
	return nil
}

// crash kills the process, and starts it again after d.
func (p *process) crash(ctx context.Context, d time.Duration) error {
	p.kill()
	if err := pause(ctx, d); err != nil {
		return err
	}
	return p.start()
}

// freeze stops the process for d, as a stalled machine would.
func (p *process) freeze(ctx context.Context, d time.Duration) error {
	// Not every system that Go builds for has a constant for these signals.
	send := func(signal string) error {
		return exec.CommandContext(p.site.ctx, "sh", "-c", fmt.Sprint("kill -s ", signal, " ", p.cmd.Process.Pid)).Run()
	}
	if err := send("STOP"); err != nil {
		return fmt.Errorf("freeze %s: %w", p.name, err)
	}
	return errors.Join(pause(ctx, d), send("CONT"))
}

func exitedError(name string, cmd *exec.Cmd, log *os.File) error {
	said, _ := os.ReadFile(log.Name())
	lines := strings.Split(strings.TrimSpace(string(said)), "\n")
	return fmt.Errorf("%s ended with %v, saying:\n%s", name, cmd.ProcessState, strings.Join(lines[max(len(lines)-10, 0):], "\n"))
}

// await calls try until it succeeds, at first often and then twice a second.
func await(ctx context.Context, what string, limit time.Duration, try func() error) error {
	began := time.Now()
	for gap := 10 * time.Millisecond; ; gap = min(2*gap, 500*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Since(began) > limit || pause(ctx, gap) != nil {
			return fmt.Errorf("waited %v for %s: %w", time.Since(began).Round(time.Second), what, err)
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
