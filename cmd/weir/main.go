// Weir is a durable, rate-limit-aware queue for LLM APIs, in one program.
package main

import (
	"os"

	"github.com/weir/weir/internal/cli"
)

func main() { os.Exit(cli.Weir()) }
