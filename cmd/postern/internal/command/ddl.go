package command

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/writeserver"
)

func newDDLAudit() *cobra.Command {
	return newDDL("audit", "postgres|sqlite", "the audit chain's tables", audit.DDL)
}

func newDDLReceipts() *cobra.Command {
	var table string
	cmd := newDDL("receipts", "postgres|mysql|sqlite", "a service's table of receipts", func(dialect string) (string, error) {
		return writeserver.ReceiptsDDL(dialect, table)
	})
	cmd.Flags().StringVar(&table, "table", "postern_receipts", "the `NAME` in the service's receipts key")
	return cmd
}

func newDDL(name, dialects, what string, write func(dialect string) (string, error)) *cobra.Command {
	var dialect, ddl string
	cmd := &cobra.Command{
		Use:   name + " --dialect " + dialects,
		Short: "Print the SQL that creates " + what,
		Args:  cobra.NoArgs,
		// A missing or unknown dialect is an error of usage.
		PreRunE: func(*cobra.Command, []string) (err error) {
			ddl, err = write(dialect)
			return err
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), ddl)
			return err
		}),
	}
	cmd.Flags().StringVar(&dialect, "dialect", "", dialects)
	return cmd
}
