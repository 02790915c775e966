package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
)

// The targets of the run section.
const (
	runMemory = 300e6
	runDrift  = 0.2
)

const inputFile, outputFile = "in.jsonl", "out.jsonl"

// fileOfLines is an input of like requests, each with its number as its id.
type fileOfLines struct {
	exchange
	upstream
	n int
}

// newLines starts an instant provider for n lines.
func (s *site) newLines(n int) (f fileOfLines, err error) {
	if _, f.upstream, err = s.startProvider(sim.Config{}); err != nil {
		return f, err
	}
	f.n, f.limits = max(n, 1), unbounded()
	f.exchange, err = workload{bytes: 1000}.exchange(s.ctx, f.address)
	return f, err
}

func (f fileOfLines) writeTo(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i := range f.n {
		fmt.Fprintf(out, `{"custom_id":"%d","method":"POST","url":%q,"body":%s}`+"\n", i, chatPath, f.request)
	}
	return out.Flush()
}

// audit wants the right answer to each line, once.
func (f fileOfLines) audit(output io.Reader) error {
	seen, n, lines := make([]bool, f.n), 0, bufio.NewScanner(output)
	for ; lines.Scan(); n++ {
		i, err := strconv.Atoi(gjson.GetBytes(lines.Bytes(), "custom_id").Str)
		if err != nil || i < 0 || i >= f.n || seen[i] {
			return fmt.Errorf("a stray or repeated line: %.300s", lines.Bytes())
		}
		if err := f.check([]byte(gjson.GetBytes(lines.Bytes(), "response.body").Raw)); err != nil {
			return fmt.Errorf("line %d: %w", i, err)
		}
		seen[i] = true
	}
	if n != f.n {
		return errors.Join(fmt.Errorf("%d lines in gave %d out", f.n, n), lines.Err())
	}
	return nil
}

func (b *bench) longRun(ctx context.Context) {
	const name = "long-file"
	if !b.wants("run", name) {
		return
	}
	b.text("## weir run")
	b.text("`weir run` puts files of %s and %s requests of 1 KB through an instant provider. Each figure is given for the one and then the other. "+
		"Targets: under %.0f MB, and a time a line no more than %g%% above the shorter file's.", count(b.lines/10), count(b.lines), runMemory/1e6, 100*runDrift)
	b.table([]string{"Scenario", "Lines a second", "CPU a line", "Peak memory", "Time a line", "Met"},
		b.measureAll(ctx, 1, []scenario{{name, func(ctx context.Context) ([]string, error) {
			short, shortUse, err := b.measureRun(ctx, b.lines/10)
			if err != nil {
				return nil, err
			}
			long, longUse, err := b.measureRun(ctx, b.lines)
			if err != nil {
				return nil, err
			}
			cells := []string{
				count(int(short)) + ", " + count(int(long)), fmt.Sprintf("%d µs, %d µs", shortUse.cpu.Microseconds(), longUse.cpu.Microseconds()),
				megabytes(shortUse.peakKB) + ", " + megabytes(longUse.peakKB), fmt.Sprintf("%+.1f%%", 100*(short/long-1)),
			}
			if longUse.peakKB == 0 {
				return append(cells, b.noVerdict()), nil
			}
			return append(cells, b.verdict(float64(longUse.peakKB<<10) < runMemory && short/long <= 1+runDrift)), nil
		}}}))
}

// measureRun gives CPU for each line.
func (b *bench) measureRun(ctx context.Context, n int) (perSecond float64, use footprint, err error) {
	s, err := b.newSite(ctx, "run", time.Hour)
	if err != nil {
		return 0, use, err
	}
	defer s.close(&err)
	f, err := s.newLines(n)
	if err != nil {
		return 0, use, err
	}
	input, err := os.Create(filepath.Join(s.dir, inputFile))
	if err != nil {
		return 0, use, err
	}
	// The sync keeps the writing of the input out of the run's own fsyncs.
	if err := cmp.Or(f.writeTo(input), input.Sync(), input.Close()); err != nil {
		return 0, use, err
	}
	began := time.Now()
	if use, err = s.weirRun(f.upstream); err != nil {
		return 0, use, err
	}
	perSecond, use.cpu = float64(f.n)/time.Since(began).Seconds(), use.cpu/time.Duration(f.n)
	output, err := os.Open(filepath.Join(s.dir, outputFile))
	if err != nil {
		return 0, use, err
	}
	defer output.Close()
	return perSecond, use, f.audit(output)
}

// weirRun turns the site's input file into its output file.
func (s *site) weirRun(u upstream) (use footprint, err error) {
	if err := s.write(configFile, u.yaml()); err != nil {
		return use, err
	}
	cmd, log, err := s.command("run", s.binary("weir"), "run", inputFile, "-o", outputFile, "-c", configFile)
	if err != nil {
		return use, err
	}
	defer log.Close()
	if err := cmd.Start(); err != nil {
		return use, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(20 * time.Millisecond): // /proc forgets the peak when the process ends
			use.peakKB = max(use.peakKB, footprintOf([]*process{{cmd: cmd}}).peakKB)
		case err := <-ended:
			if err != nil {
				return use, exitedError("weir run", cmd, log)
			}
			use.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			return use, nil
		}
	}
}

func (b *bench) batch(ctx context.Context) {
	scenarios := b.onBothShapes("batch", "batch", 30*time.Minute, measureBatch)
	if scenarios == nil {
		return
	}
	b.text("## The Batch API")
	b.text("A file of %s requests of 1 KB is uploaded and run as a batch on an instant provider, and its output is downloaded. "+
		"The rate is over all three. CPU and peak memory are the sums of Weir's processes, NATS and Redis. Target: every line answered once.", count(b.lines/20))
	b.table([]string{"Scenario", "Upload", "Run", "Download", "Lines a second", "CPU a line", "Peak memory", "Met"}, b.measureAll(ctx, 1, scenarios))
}

func measureBatch(s *site, h shape) ([]string, error) {
	f, err := s.newLines(s.lines / 20)
	if err != nil {
		return nil, err
	}
	d, err := s.deploy(h, f.upstream)
	if err != nil {
		return nil, err
	}
	upload, err := f.upload(s.ctx, d.address)
	if err != nil {
		return nil, err
	}
	var cells []string
	var answer []byte // of the step before
	before, began := footprintOf(d.servers), time.Now()
	for _, step := range []func() ([]byte, error){
		func() ([]byte, error) { return fetch(d.web, upload) },
		func() ([]byte, error) { return d.runBatch(gjson.GetBytes(answer, "id").Str) },
		func() ([]byte, error) {
			return d.request(s.ctx, http.MethodGet, d.address+"/v1/files/"+gjson.GetBytes(answer, "output_file_id").Str+"/content", nil)
		},
	} {
		from := time.Now()
		if answer, err = step(); err != nil {
			return nil, err
		}
		cells = append(cells, fmt.Sprintf("%.2f s", time.Since(from).Seconds()))
	}
	took, after := time.Since(began), footprintOf(d.servers)
	err = f.audit(bytes.NewReader(answer))
	return append(cells, count(int(float64(f.n)/took.Seconds())), fmt.Sprint((after.cpu-before.cpu).Microseconds()/int64(f.n), " µs"),
		megabytes(after.peakKB), s.verdict(err == nil)), err
}

func (f fileOfLines) upload(ctx context.Context, address string) (*http.Request, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("purpose", "batch") // writes to a buffer cannot fail
	file, _ := form.CreateFormFile("file", inputFile)
	_, _ = f.writeTo(file), form.Close()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v1/files", &body)
	if err == nil {
		req.Header.Set("Content-Type", form.FormDataContentType())
	}
	return req, err
}

// runBatch gives the batch once it has completed.
func (d *deployment) runBatch(file string) ([]byte, error) {
	batch, err := d.request(d.ctx, http.MethodPost, d.address+"/v1/batches", fmt.Appendf(nil, `{"input_file_id":%q,"endpoint":%q}`, file, chatPath))
	for err == nil {
		switch gjson.GetBytes(batch, "status").Str {
		case "completed":
			return batch, nil
		case "failed", "expired", "cancelled":
			return nil, fmt.Errorf("the batch did not complete: %.600s", batch)
		}
		if err = pause(d.ctx, 50*time.Millisecond); err == nil {
			batch, err = d.request(d.ctx, http.MethodGet, d.address+"/v1/batches/"+gjson.GetBytes(batch, "id").Str, nil)
		}
	}
	return nil, err
}
