// This program takes Weir's webhooks, checks their signatures and prints them.
//
//	WEBHOOK_SECRET=$(weir webhooks secret default) go run ./examples/webhook-receiver
//
// Weir calls a loopback address only if its config has notify: {webhook: {allow: [127.0.0.1]}}.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/weir/weir/client"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8090", "where to listen")
	flag.Parse()
	verifier, err := client.NewVerifier(os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal("WEBHOOK_SECRET: ", err)
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())

	// An event may come twice. A real receiver keeps the ids in its database, with the work they caused.
	var seen sync.Map
	receive := func(w http.ResponseWriter, r *http.Request) {
		event, err := verifier.Verify(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		if _, repeat := seen.LoadOrStore(event.ID, true); repeat {
			return
		}
		if event.Job != nil {
			fmt.Printf("%s %s %q\n", event.Type, event.Job.ID, event.Job.Text())
		} else {
			fmt.Printf("%s %s\n", event.Type, event.Data)
		}
	}
	server := http.Server{Handler: http.HandlerFunc(receive), ReadTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
