// This program submits a job over NATS, prints how it gets on, and prints the answer.
//
//	go run ./examples/go -model gpt-4o-mini "Why do rivers meander?"
//
// Where tenants have keys, give -tenant and set WEIR_API_KEY.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/client"
	"github.com/weir/weir/jobs"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chat struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
}

func main() {
	log.SetFlags(0)
	server := flag.String("nats", nats.DefaultURL, "the NATS that Weir uses")
	tenant := flag.String("tenant", "default", "your tenant's name")
	model := flag.String("model", "chat", "a model or route of Weir's config")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("give a question after the flags")
	}
	request := chat{*model, []message{{"user", strings.Join(flag.Args(), " ")}}}
	if err := ask(context.Background(), *server, *tenant, request); err != nil {
		log.Fatal(err)
	}
}

func ask(ctx context.Context, server, tenant string, request chat) error {
	options := []nats.Option{nats.MaxReconnects(-1)}
	if key := os.Getenv("WEIR_API_KEY"); key != "" {
		options = append(options, nats.UserInfo(tenant, key))
	}
	nc, err := nats.Connect(server, options...)
	if err != nil {
		return fmt.Errorf("%w; weir serve opens its NATS when the config has nats: {listen: 127.0.0.1:4222}; a tenant's key goes in WEIR_API_KEY", err)
	}
	defer nc.Close()
	weir, err := client.New(nc, tenant)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	submitted, err := weir.Submit(ctx, jobs.Submission{Request: body})
	if err != nil {
		return err
	}
	for job, err := range weir.Watch(ctx, submitted.ID) {
		switch {
		case err != nil:
			return err
		case job.Error != nil:
			return job.Error
		case job.Status == jobs.Completed:
			fmt.Println(job.Text())
		case job.Wait != nil:
			log.Printf("number %d in line, about %.0f s to go", job.Wait.Position, job.Wait.ExpectedSeconds)
		default:
			log.Print(job.Status)
		}
	}
	return nil
}
