package cli

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir/weir/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See a burst fail at a provider, then succeed through Weir",
		Long: "Send 100 large requests at once to a simulated provider, first directly and then through Weir.\n" +
			"It takes about half a minute, and needs no key, config or service.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			file, ok := out.(*os.File)
			return demo.Run(cmd.Context(), demo.Standard(), out, ok && term.IsTerminal(int(file.Fd())))
		},
	}
}
