// Package testenv starts the real services that tests run against.
package testenv

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Redis starts an empty redis-server that lives as long as the test, and
// returns its URL. With none installed the test is skipped, or fails when CI=true.
func Redis(t testing.TB) (url string) {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal("redis-server is not on PATH")
		}
		t.Skip("redis-server is not on PATH")
	}
	var log string
	// Another process may take the port between our finding it free and Redis binding it.
	for range 3 {
		var address string
		if address, log = startRedis(t, program); address != "" {
			return "redis://" + address + "/0"
		}
	}
	t.Fatalf("redis-server did not start:\n%s", log)
	return ""
}

func startRedis(t testing.TB, program string) (address, log string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address = listener.Addr().String()
	_ = listener.Close()
	host, port, _ := net.SplitHostPort(address)

	server := exec.Command(program, "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir())
	output, err := server.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_, _ = io.Copy(io.Discard, output)
		_ = server.Wait()
	})
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			return address, ""
		}
		said.WriteString(lines.Text() + "\n")
	}
	return "", said.String()
}
