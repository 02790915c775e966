package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir/weir/internal/demo"
)

func demoCommand() *cobra.Command {
	var watch bool
	show := demo.Show{Cycle: 150 * time.Second}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See a burst fail at a provider, then succeed through Weir",
		Long: "Send 100 large requests at once to a simulated provider, first directly and then through Weir.\n" +
			"It takes about half a minute, and needs no key, config or service.\n\n" +
			"With --watch, stay up under mixed traffic, an overload and an outage, to be watched on the dashboard.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			if watch {
				show.AdminKey = os.Getenv("WEIR_ADMIN_KEY")
				return show.Play(cmd.Context(), out)
			}
			if cmd.Flags().Changed("listen") {
				return errors.New("--listen is the address of the dashboard; add --watch")
			}
			file, ok := out.(*os.File)
			return demo.Run(cmd.Context(), demo.Standard(), out, ok && term.IsTerminal(int(file.Fd())))
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "stay up until interrupted, and serve the dashboard")
	cmd.Flags().StringVar(&show.Listen, "listen", "127.0.0.1:8080", "`address` for the dashboard, with --watch")
	return cmd
}
