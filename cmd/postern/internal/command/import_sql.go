package command

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/cmd/postern/internal/importer/sql"
)

func newImportSQL() *cobra.Command {
	var options sql.Options
	cmd := &cobra.Command{
		Use:   "sql --dsn-env NAME",
		Short: "List the tools that a database's schema suggests, or print some as a catalog",
		Example: "  postern import sql --dsn-env DATABASE_URL --filter invoice\n" +
			"  postern import sql --dsn-env DATABASE_URL --only get_invoice,find_invoice > postern.yaml",
		// No argument is quoted, as it may be a DSN.
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 || !environmentName.MatchString(options.DSNEnv):
				return errors.New("put the DSN in a variable, and give that variable's name with --dsn-env")
			case options.Logins == "":
				return errors.New("--logins names no folder")
			case options.Timeout <= 0:
				return errors.New("--timeout must be above zero")
			}
			options.NewReader = cmd.Flags().Changed("logins")
			return nil
		},
	}
	cmd.Flags().StringVar(&options.DSNEnv, "dsn-env", "", "connect with the DSN in the variable `NAME`")
	cmd.Flags().StringVar(&options.Logins, "logins", "logins", "write the SQL and the DSNs of the tools' own logins to `FOLDER`")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", time.Minute, "how long to wait for the schema")
	return importCommand(cmd, func(ctx context.Context, _ []string) (*importer.Source, error) { return sql.Read(ctx, options) })
}
