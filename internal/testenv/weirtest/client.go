package weirtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/jobs"
)

// Client calls one process's HTTP API as one tenant.
type Client struct {
	t    testing.TB
	URL  string
	HTTP *http.Client
	key  string
}

// As gives a client that sends key.
func (c Client) As(key string) Client {
	c.key = key
	return c
}

// Response is an HTTP response, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Get reads a path of the body's JSON.
func (r Response) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Open sends a request with headers given as name, value, name, value. The caller closes the body.
func (c Client) Open(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return c.HTTP.Do(request)
}

// Do is Open, with the body read. It may be called from any goroutine.
func (c Client) Do(method, path, body string, headers ...string) Response {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience+Patience/2)
	defer cancel()
	response, err := c.Open(ctx, method, path, body, headers...)
	if err != nil {
		c.t.Errorf("%s %s: %v", method, path, err)
		return Response{}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Errorf("%s %s: %v", method, path, err)
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(data)}
}

// Job decodes a response that must have the given status.
func (c Client) Job(r Response, status int) jobs.Job {
	c.t.Helper()
	var job jobs.Job
	if err := json.Unmarshal([]byte(r.Body), &job); err != nil || r.Status != status {
		c.t.Errorf("got %d %.500s, want a job with %d (%v)", r.Status, r.Body, status, err)
	}
	return job
}

// Submit submits a request as a new job. Its other fields, if any, are in fields, such as `"id":"a"`.
func (c Client) Submit(request string, fields ...string) jobs.Job {
	c.t.Helper()
	return c.Job(c.Do(http.MethodPost, "/v1/jobs", JobOf(request, fields...)), http.StatusAccepted)
}

// Await waits for a job to end.
func (c Client) Await(id string) jobs.Job {
	c.t.Helper()
	job := c.Job(c.Do(http.MethodGet, fmt.Sprintf("/v1/jobs/%s?wait=%v", id, Patience.Seconds()), ""), http.StatusOK)
	if !job.Status.Ended() {
		c.t.Errorf("job %s has not ended: %s", id, job.JSON())
	}
	return job
}

// Chat is a chat request with one message. Its other fields, if any, are in fields.
func Chat(model, prompt string, fields ...string) string {
	text, _ := json.Marshal(prompt)
	return object(append([]string{fmt.Sprintf(`"model":%q,"messages":[{"role":"user","content":%s}]`, model, text)}, fields...))
}

// JobOf wraps a request in a job.
func JobOf(request string, fields ...string) string {
	return object(append([]string{`"request":` + request}, fields...))
}

func object(members []string) string { return "{" + strings.Join(members, ",") + "}" }
