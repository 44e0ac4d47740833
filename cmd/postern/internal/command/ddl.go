package command

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
)

func newDDLAudit() *cobra.Command {
	var dialect, ddl string
	cmd := &cobra.Command{
		Use:   "audit --dialect postgres|sqlite",
		Short: "Print the SQL that creates the audit chain's tables",
		Args:  cobra.NoArgs,
		// A missing or unknown dialect is an error of usage.
		PreRunE: func(*cobra.Command, []string) (err error) {
			ddl, err = audit.DDL(dialect)
			return err
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), ddl)
			return err
		}),
	}
	cmd.Flags().StringVar(&dialect, "dialect", "", "postgres or sqlite")
	return cmd
}
