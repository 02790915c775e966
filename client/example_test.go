package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/client"
	"github.com/weir/weir/jobs"
)

func Example() {
	nc, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	defer nc.Close()
	weir, err := client.New(nc, "default")
	if err != nil {
		log.Fatal(err)
	}
	job, err := weir.Do(context.Background(), jobs.Submission{
		ID:      "order-1234",
		Request: []byte(`{"model": "chat", "messages": [{"role": "user", "content": "Hello"}]}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Status, job.Text())
}
