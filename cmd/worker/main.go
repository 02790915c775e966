// Worker calls providers with the work that Weir's dispatcher admits.
package main

import (
	"os"

	"github.com/weir/weir/internal/cli"
)

func main() { os.Exit(cli.Worker()) }
