package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	chatPath    = "/v1/chat/completions"
	callTimeout = time.Minute
)

// exchange is a request, and the text that its answer must have.
type exchange struct {
	path    string
	request []byte
	stream  bool
	answer  string
}

// check reads a whole completion, an embedding in base64, or a stream of chunks.
func (x exchange) check(body []byte) error {
	if text, whole := answerText(body, x.stream); !whole || text != x.answer {
		return fmt.Errorf("a wrong answer: %.300q", body)
	}
	return nil
}

func (x exchange) checkJob(job []byte) error {
	status, text := gjson.GetBytes(job, "status").Str, gjson.GetBytes(job, "response.choices.0.message.content").Str
	if jobs.Status(status) != jobs.Completed || text != x.answer || !gjson.ValidBytes(job) {
		return fmt.Errorf("a job without the right answer: %.300s", job)
	}
	return nil
}

func answerText(body []byte, stream bool) (text string, whole bool) {
	if !stream {
		content := gjson.GetBytes(body, "choices.0.message.content")
		if !content.Exists() {
			content = gjson.GetBytes(body, "data.0.embedding")
		}
		return content.Str, gjson.ValidBytes(body)
	}
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			whole = string(bytes.TrimSpace(data)) == "[DONE]"
			text += gjson.GetBytes(data, "choices.0.delta.content").Str
		}
	}
	return text, whole
}

func newCall(ctx context.Context, address string, request []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+chatPath, bytes.NewReader(request))
	if err == nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, err
}

// fetch gives an answer's body, with an error unless it is a success.
func fetch(client *http.Client, req *http.Request) ([]byte, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	return answer, refusal(resp, answer)
}

// wire is one keep-alive connection. It writes prepared bytes from its caller's goroutine, which costs a
// fraction of what http.Client does, and leaves more of the shared cores to what is being measured.
type wire struct {
	ctx     context.Context
	address string
	conn    net.Conn
	used    time.Time
	unwatch func() bool
	reader  *bufio.Reader
	body    bytes.Buffer
}

// rawPost writes out a request. Each of the extra headers ends in CRLF.
func rawPost(address, path, extraHeaders string, body []byte) []byte {
	out := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s\r\n", path, address, len(body), extraHeaders)
	return append(out, body...)
}

// roundTrip gives the body of a successful answer, which is good until the next call.
func (w *wire) roundTrip(request []byte) ([]byte, error) {
	idle := w.conn != nil && time.Since(w.used) > time.Second
	body, err := w.attempt(request)
	if idle && w.conn == nil && err != nil {
		body, err = w.attempt(request) // a server may close an idle connection, which is no fault of its own
	}
	w.used = time.Now()
	return body, err
}

func (w *wire) attempt(request []byte) ([]byte, error) {
	if w.conn == nil {
		conn, err := new(net.Dialer).DialContext(w.ctx, "tcp", w.address)
		if err != nil {
			return nil, err
		}
		w.conn, w.reader = conn, bufio.NewReader(conn)
		w.unwatch = context.AfterFunc(w.ctx, func() { _ = conn.Close() })
	}
	reusable := false
	defer func() {
		if !reusable {
			w.close()
		}
	}()
	if err := w.conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return nil, err
	}
	if _, err := w.conn.Write(request); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(w.reader, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	w.body.Reset()
	if _, err := w.body.ReadFrom(resp.Body); err != nil {
		return nil, err
	}
	reusable = !resp.Close
	return w.body.Bytes(), refusal(resp, w.body.Bytes())
}

func (w *wire) close() {
	if w.conn != nil {
		w.unwatch()
		_ = w.conn.Close()
		w.conn = nil
	}
}

// liveCaller makes plain chat completions.
type liveCaller struct {
	wire
	exchange
	prepared []byte
}

func liveCallers(ctx context.Context, address, extraHeaders string, x exchange) func() caller {
	prepared := rawPost(address, x.path, extraHeaders, x.request)
	return func() caller { return &liveCaller{wire{ctx: ctx, address: address}, x, prepared} }
}

func (c *liveCaller) call() error {
	body, err := c.roundTrip(c.prepared)
	if err != nil {
		return err
	}
	return c.check(body)
}

// jobCaller submits a job and then long-polls for its result. Weir chooses the id.
type jobCaller struct {
	liveCaller
	poll []byte
}

func httpJobCallers(d *deployment, x exchange) (func() caller, error) {
	prepared := rawPost(d.address, "/v1/jobs", "", fmt.Appendf(nil, `{"priority":"%s","request":%s}`, priority.Standard, x.request))
	return func() caller {
		return &jobCaller{liveCaller: liveCaller{wire{ctx: d.ctx, address: d.address}, x, prepared}}
	}, nil
}

func (c *jobCaller) call() error {
	job, err := c.roundTrip(c.prepared)
	if err != nil {
		return err
	}
	c.poll = fmt.Appendf(c.poll[:0], "GET /v1/jobs/%s?wait=30 HTTP/1.1\r\nHost: %s\r\n\r\n", gjson.GetBytes(job, "id").Str, c.address)
	if job, err = c.roundTrip(c.poll); err != nil {
		return err
	}
	return c.checkJob(job)
}
