package sim

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"syscall"
)

// RoundTrip serves a request in memory, whatever host it names, so that
// &http.Client{Transport: server} works inside testing/synctest. Streams,
// cancellation and dropped connections behave as they do over TCP.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, hangUp := context.WithCancel(r.Context())
	served := r.Clone(ctx)
	if served.Body == nil {
		served.Body = http.NoBody
	}
	reader, writer := io.Pipe()
	w := &pipeWriter{PipeWriter: writer, header: http.Header{}, headed: make(chan int, 1)}
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	// The goroutine ends with the call, which ends when the client leaves.
	go func() {
		defer func() {
			stop()
			served.Body.Close()
			switch p := recover(); p {
			case nil:
				writer.CloseWithError(ctx.Err())
			case http.ErrAbortHandler:
				writer.CloseWithError(io.ErrUnexpectedEOF)
			default:
				panic(p)
			}
			close(w.headed)
		}()
		s.ServeHTTP(w, served)
	}()
	status, ok := <-w.headed
	if !ok {
		hangUp()
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		return nil, syscall.ECONNRESET
	}
	return &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: w.header, Body: pipeBody{reader, hangUp}, ContentLength: -1, Request: r,
	}, nil
}

type pipeWriter struct {
	*io.PipeWriter
	header http.Header
	headed chan int
	sent   bool
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	if !w.sent {
		w.sent = true
		w.headed <- status
	}
}

func (w *pipeWriter) Write(p []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); len(p) == 0 {
		return 0, nil
	}
	return w.PipeWriter.Write(p)
}

type pipeBody struct {
	*io.PipeReader
	hangUp context.CancelFunc
}

func (b pipeBody) Close() error {
	b.hangUp()
	return b.PipeReader.Close()
}
