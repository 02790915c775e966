package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	webhookTimeout = 15 * time.Second
	// maxReply is how much of a receiver's answer is read, only so that the connection can be used again.
	maxReply = 16 << 10
)

// Webhook is one message to one endpoint.
type Webhook struct {
	ID   string // the same on every try, so that the receiver can drop repeats
	URL  string
	Body []byte // JSON
	// Header is sent too, such as a traceparent. It is not signed.
	Header http.Header
}

// Poster sends webhooks. It is safe for concurrent use.
type Poster struct{ client http.Client }

// NewPoster makes a Poster that connects only where guard permits. It follows no redirect and uses no
// proxy, since either would lead past the guard.
func NewPoster(guard Guard) *Poster {
	return &Poster{client: http.Client{
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: guard.dial, TLSHandshakeTimeout: webhookTimeout, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
			MaxIdleConns: 1024, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
		},
	}}
}

// Close drops idle connections.
func (p *Poster) Close() { p.client.CloseIdleConnections() }

// Post signs w afresh and sends it once, allowing 15 s. Any 2xx is success. The error shows no more of
// the URL than its host, since the rest may hold a token.
func (p *Poster) Post(ctx context.Context, w Webhook, secrets Secrets) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(w.Body))
	if err != nil {
		return &Refusal{Final: true, Reason: "the URL cannot be read"}
	}
	maps.Copy(request.Header, w.Header)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Weir")
	if err := secrets.Sign(request.Header, w.ID, time.Now(), w.Body); err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReply) // the status has said all
	if response.StatusCode/100 == 2 {
		return nil
	}
	refusal := &Refusal{
		Reason:     fmt.Sprintf("the receiver answered %d", response.StatusCode),
		Final:      response.StatusCode == http.StatusGone,
		RetryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now()),
	}
	if response.StatusCode/100 == 3 {
		refusal.Reason += "; redirects are not followed, so give the final URL"
	}
	return refusal
}

func withoutURL(err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	failure, ok := errors.AsType[*url.Error](err)
	switch {
	case !ok:
		return err
	case failure.Timeout():
		return fmt.Errorf("the receiver did not answer within %v", webhookTimeout)
	}
	return failure.Err
}

func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return at.Sub(now)
	}
	return 0
}
