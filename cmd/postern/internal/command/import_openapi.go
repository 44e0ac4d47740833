package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/cmd/postern/internal/importer/openapi"
)

func newImportOpenAPI() *cobra.Command {
	var options openapi.Options
	cmd := &cobra.Command{
		Use:   "openapi (FILE | URL)",
		Short: "List an OpenAPI document's operations, or print some as a catalog",
		Example: "  postern import openapi openapi.yaml --filter invoice\n" +
			"  postern import openapi openapi.yaml --only listInvoices,getInvoice > postern.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the path or the URL of one Swagger 2.0 or OpenAPI 3 document")
			}
			options.Source = args[0]
			return nil
		},
	}
	cmd.Flags().StringVar(&options.Server, "server", "", "send requests to `URL` (default the document's first server)")
	cmd.Flags().BoolVar(&options.ExternalRefs, "external-refs", false, "follow each $ref to another file or URL")
	return importCommand(cmd, func(ctx context.Context, _ []string) (*importer.Source, error) { return openapi.Read(ctx, options) })
}
