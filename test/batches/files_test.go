package batches_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/openai/openai-go/v3"

	"github.com/weir/weir/internal/testenv/weirtest"
)

// emptied waits until nothing is left in the stream of files.
func emptied(t *testing.T, w *weirtest.Process) {
	t.Helper()
	stream := got(got(jetstream.New(w.Connect())).Stream(t.Context(), "WEIR_FILES"))
	weirtest.Eventually(t, "no file takes room", func() bool { return got(stream.Info(t.Context())).State.Msgs == 0 })
}

func TestAFileIsKeptUntilItIsDeletedOrExpires(t *testing.T) {
	t.Parallel()
	u, w, _ := serve(t, fast, twoTenants)
	text := strings.Repeat("0123456789é\r\n", 50_000)
	file := got(u.tryUpload(text))
	equal(t, "file", fmt.Sprintln(file.Bytes, file.Filename, file.Purpose, file.ExpiresAt-file.CreatedAt), fmt.Sprintln(len(text), "in.jsonl batch", 30*24*3600))
	equal(t, "same content", string(u.content(file.ID)) == text, true)
	equal(t, "deleted", got(u.Files.Delete(t.Context(), file.ID)).Deleted, true)
	_, err := u.Files.Get(t.Context(), file.ID)
	refused(t, err, http.StatusNotFound, "there is no file")

	brief := got(u.Files.New(t.Context(), openai.FileNewParams{File: strings.NewReader(text), Purpose: "batch", ExpiresAfter: openai.FileNewParamsExpiresAfter{Seconds: 1}}))
	equal(t, "life", brief.ExpiresAt-brief.CreatedAt, 1)
	_, err = u.Files.New(t.Context(), openai.FileNewParams{File: strings.NewReader(text), Purpose: openai.FilePurposeFineTune})
	refused(t, err, http.StatusBadRequest, "purpose=batch")
	cut := w.As("a").Do(http.MethodPost, "/v1/files", "--x\r\nContent-Disposition: form-data; name=file\r\n\r\n"+text, "Content-Type", "multipart/form-data; boundary=x")
	equal(t, "an upload that is cut short", strings.Contains(cut.Body, "did not arrive whole"), true)
	emptied(t, w)
}

func TestAFileOverTheLimitIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	u, w, _ := serve(t, fast, twoTenants)
	conn := got(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(w.URL, "http://")))
	defer conn.Close()
	got(fmt.Fprintf(conn, "POST /v1/files HTTP/1.1\r\nHost: weir\r\nAuthorization: Bearer a\r\nContent-Length: %d\r\n\r\n", 201<<20))
	equal(t, "answer", got(bufio.NewReader(conn).ReadString('\n')), "HTTP/1.1 413 Request Entity Too Large\r\n")
	if *full {
		equal(t, "the largest file", got(u.tryUpload(strings.Repeat("a", 200<<20))).Bytes, 200<<20)
		_, err := u.tryUpload(strings.Repeat("a", 200<<20+1))
		refused(t, err, http.StatusRequestEntityTooLarge, "200 MB")
	}
}

func TestFilesAreBounded(t *testing.T) {
	t.Parallel()
	a, w, _ := serve(t, fast, "queue: {max_file_bytes: 100KiB}\n"+twoTenants)
	b, text := userAt(t, w.URL, "b"), strings.Repeat("a", 12<<10)
	var ids []string
	for range 5 {
		ids = append(ids, got(a.tryUpload(text)).ID)
	}
	_, err := a.tryUpload(text)
	refused(t, err, http.StatusConflict, "its share of queue.max_file_bytes")
	got(b.tryUpload(text))
	_, err = b.tryUpload(text)
	refused(t, err, http.StatusConflict, "no room")
	for _, id := range ids[:2] {
		got(a.Files.Delete(t.Context(), id))
	}
	weirtest.Eventually(t, "the room is free again", func() bool { _, err := b.tryUpload(text); return err == nil })
}

func TestTenantsSeeOnlyTheirOwnAndTakeItWithThem(t *testing.T) {
	t.Parallel()
	other, w, _ := serve(t, fast, twoTenants)
	admin := w.As("operator")
	key := admin.Do(http.MethodPost, "/admin/v1/tenants", `{"name":"c","limits":{"rpd":3}}`).Get("key").Str
	u, ctx := userAt(t, w.URL, key), t.Context()
	done := u.ended(u.start(lines(1)).ID, openai.BatchStatusCompleted)
	stuck := u.until(u.start(lines(9)).ID, "it has some output", func(b *openai.Batch) bool { return b.RequestCounts.Completed > 0 })

	for _, path := range []string{"GET files/" + done.InputFileID, "GET files/" + done.OutputFileID + "/content", "DELETE files/" + done.InputFileID,
		"GET batches/" + done.ID, "POST batches/" + stuck.ID + "/cancel", "GET batches/*"} {
		method, rest, _ := strings.Cut(path, " ")
		equal(t, path, w.As("a").Do(method, "/v1/"+rest, "").Status, http.StatusNotFound)
	}
	_, err := other.order(done.InputFileID, "24h")
	refused(t, err, http.StatusNotFound, "there is no file")
	equal(t, "listed", len(got(other.Files.List(ctx, openai.FileListParams{})).Data)+len(got(other.Batches.List(ctx, openai.BatchListParams{})).Data), 0)

	equal(t, "the tenant is deleted", admin.Do(http.MethodDelete, "/admin/v1/tenants/c", "").Status < 300, true)
	emptied(t, w)
}
