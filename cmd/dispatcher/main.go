// Dispatcher serves Weir's HTTP API and, while it leads, admits work within the quota.
package main

import (
	"os"

	"github.com/weir/weir/internal/cli"
)

func main() { os.Exit(cli.Dispatcher()) }
