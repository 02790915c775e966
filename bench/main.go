// Bench measures Weir's real binaries against the provider simulator and prints the figures as Markdown.
//
//	go run ./bench [flags] [section ...]
//
// A missed target is reported in its row. The exit code is 1 when a scenario broke: a process died,
// an answer was wrong, or a job was lost.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// section is one heading of the report.
type section struct {
	name string
	run  func(*bench, context.Context)
}

func sections() []section {
	return []section{
		{"quota", (*bench).quota},
		{"priority", (*bench).priority},
		{"waits", (*bench).waits},
		{"shares", (*bench).shares},
		{"overload", (*bench).overload},
		{"crowd", (*bench).crowd},
		{"degrade", (*bench).degrade},
		{"crash", (*bench).crash},
		{"takeover", (*bench).takeover},
		{"rolling", (*bench).rolling},
		{"scaling", (*bench).scaling},
		{"upkeep", (*bench).upkeep},
		{"chaos", (*bench).chaos},
		{"notify", (*bench).notify},
		{"speed", (*bench).speed},
		{"run", (*bench).longRun},
		{"batch", (*bench).batch},
		{"reads", (*bench).reads},
		{"streams", (*bench).streams},
		{"deep", (*bench).deep},
		{"idle", (*bench).idle},
		// Peers go on retrying after their callers have left, so this follows all that is timed closely.
		{"contest", (*bench).contest},
		{"soak", (*bench).soak},
	}
}

// options are the command line.
type options struct {
	sections                    []section
	only                        *regexp.Regexp
	list, long, keep            bool
	bin, from, traceFile        string
	chart                       string
	rows, parallel, workers     int
	kills, simPort, backlog     int
	jobs, faults, lines         int
	seed                        uint64
	duration, window            time.Duration
	soakFor                     time.Duration
	nginx, portkey, litellm     string // host:port
	litellmLimits, litellmRetry string
}

// bench is what the sections share.
type bench struct {
	options
	*report
	dir        string // for binaries, data and logs
	natsServer string // the program
	trace      trace
	ports      *ports
	bars       []bar // for the chart
}

func main() {
	o, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string, usage io.Writer) (options, error) {
	var o options
	var names []string
	for _, s := range sections() {
		names = append(names, s.name)
	}
	f := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.SetOutput(usage)
	f.Usage = func() {
		fmt.Fprintf(usage, "Usage: go run ./bench [flags] [section ...]\n\nSections, all by default: %v\n\n", names)
		f.PrintDefaults()
	}
	f.Func("only", "run the scenarios whose whole name matches `REGEXP`", func(text string) (err error) {
		o.only, err = regexp.Compile("^(?:" + text + ")$")
		return err
	})
	f.BoolVar(&o.list, "list", false, "print the scenarios' names and run none")
	f.BoolVar(&o.long, "long", false, "include the ten-minute quota scenarios, which -only can also name, and make long-call as long")
	f.BoolVar(&o.keep, "keep", false, "keep the folder of configs, data and logs")
	f.StringVar(&o.bin, "bin", "", "use weir, dispatcher and worker from `DIR` instead of building them")
	f.Func("from", "include the upgrade scenarios, which start with an earlier release's binaries in `DIR`", func(dir string) (err error) {
		o.from, err = filepath.Abs(dir)
		return err
	})
	f.StringVar(&o.traceFile, "trace", "", "take request sizes from `FILE`, a CSV with ContextTokens and GeneratedTokens (default: seeded sizes)")
	f.IntVar(&o.rows, "rows", 3000, "requests in a quota or crash scenario")
	f.IntVar(&o.parallel, "parallel", 4, "quota, crash and takeover scenarios that run at once")
	f.IntVar(&o.workers, "workers", 3, "worker processes in a fleet")
	f.IntVar(&o.kills, "kills", 10, "kills in a crash scenario")
	f.IntVar(&o.jobs, "jobs", 50_000, "jobs in the chaos run")
	f.IntVar(&o.faults, "faults", 54, "faults in the chaos run, which lasts "+faultGap.String()+" for each")
	f.IntVar(&o.backlog, "backlog", 1_000_000, "queued jobs in the deep section; the reads section has a tenth as many")
	f.IntVar(&o.lines, "lines", 1_000_000, "lines in the run section's longer file; a batch has a twentieth as many")
	f.StringVar(&o.chart, "chart", "", "draw the speed section's headline figures in `FILE`, as SVG")
	f.IntVar(&o.simPort, "sim-port", 9000, "the provider's port in the speed and contest sections, as the peers' configs name it")
	f.Uint64Var(&o.seed, "seed", 1, "seed for sizes, arrivals, latencies, kills and faults")
	f.DurationVar(&o.duration, "duration", 90*time.Second, "length of a quota, priority, crash, rolling, scaling or contest scenario")
	f.DurationVar(&o.window, "window", 5*time.Second, "measured time for each figure of the speed section")
	f.DurationVar(&o.soakFor, "soak", 30*time.Minute, "length of the soak")
	for name, address := range map[string]*string{
		"nginx": &o.nginx, "portkey": &o.portkey, "litellm": &o.litellm, "litellm-limits": &o.litellmLimits, "litellm-retry": &o.litellmRetry,
	} {
		f.Func(name, "`URL` of a running "+name+" to measure beside Weir", func(text string) (err error) {
			*address, err = loopbackAddress(text)
			return err
		})
	}
	// Flags may stand on either side of a section's name.
	for {
		if err := f.Parse(args); err != nil {
			return o, err
		}
		if f.NArg() == 0 {
			break
		}
		i := slices.Index(names, f.Arg(0))
		if i < 0 {
			return o, fmt.Errorf("there is no section %q; use one of %v", f.Arg(0), names)
		}
		o.sections, args = append(o.sections, sections()[i]), f.Args()[1:]
	}
	if o.sections == nil {
		o.sections = sections()
	}
	if min(o.rows, o.parallel, o.workers, o.kills, o.jobs, o.faults, o.backlog, o.lines, o.simPort) < 1 || min(o.duration, o.window, o.soakFor) <= 0 {
		return o, errors.New("-rows, -parallel, -workers, -kills, -jobs, -faults, -backlog, -lines, -sim-port, -duration, -window and -soak must be above 0")
	}
	return o, nil
}

// loopbackAddress keeps the load on this machine, where the provider is.
func loopbackAddress(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" || u.Port() == "" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return "", errors.New("give a loopback URL with a port, such as http://127.0.0.1:8787")
	}
	return u.Host, nil
}

func run(ctx context.Context, o options, out, progress io.Writer) (err error) {
	b := &bench{options: o, report: &report{out: out, log: log.New(progress, "", log.Ltime)}, ports: newPorts()}
	if !o.list {
		if b.trace, err = loadTrace(o.traceFile, o.seed); err != nil {
			return err
		}
		if b.dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
			return err
		}
		if o.keep {
			b.log.Print("configs, data and logs are kept in ", b.dir)
		} else {
			defer os.RemoveAll(b.dir)
		}
		if err := b.build(ctx); err != nil {
			return err
		}
		b.describeMachine(ctx)
	}
	for _, s := range o.sections {
		if s.run(b, ctx); ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	if o.list {
		return nil
	}
	if o.chart != "" {
		err = b.writeChart()
	}
	return errors.Join(b.conclude(), err)
}

// build makes the binaries, unless -bin named them, and a nats-server if there is none on PATH.
func (b *bench) build(ctx context.Context) (err error) {
	built := filepath.Join(b.dir, "bin")
	var packages []string
	if b.bin == "" {
		b.bin, packages = built, append(packages, "github.com/weir/weir/cmd/...")
	}
	if b.natsServer, err = exec.LookPath(natsName); err != nil {
		b.natsServer, packages = filepath.Join(built, natsName), append(packages, "github.com/nats-io/nats-server/v2")
	}
	if b.bin, err = filepath.Abs(b.bin); err != nil || packages == nil {
		return err
	}
	b.log.Print("building ", strings.Join(packages, " and "))
	said, err := exec.CommandContext(ctx, "go", append([]string{"build", "-o", built + string(filepath.Separator)}, packages...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot build the binaries: %w; run from a checkout, or name built ones with -bin and put nats-server on PATH\n%s", err, said)
	}
	return nil
}

// wants reports whether to run a scenario. Under -list it prints the name instead.
func (b *bench) wants(section, name string) bool {
	if b.only != nil && !b.only.MatchString(name) {
		return false
	}
	if b.list {
		fmt.Fprintf(b.out, "%-9s%s\n", section, name)
	}
	return !b.list
}
