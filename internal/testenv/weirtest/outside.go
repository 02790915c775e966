package weirtest

import (
	"net/http"
	"testing"
)

// NewClient calls a Weir that runs outside the test's process.
func NewClient(t testing.TB, url string) Client {
	c := Client{t: t, URL: url, HTTP: &http.Client{Transport: &http.Transport{}}}
	t.Cleanup(c.HTTP.CloseIdleConnections)
	return c
}
