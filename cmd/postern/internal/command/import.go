package command

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

func newImport() *cobra.Command {
	return group("import", "Draft a catalog from an OpenAPI document, an MCP server or a database", newImportOpenAPI(), newImportMCP(), newImportSQL())
}

// importFlags are the flags of every import.
type importFlags struct {
	only            []string
	filter, service string
	all, asJSON     bool
	catalog         string
	update, dryRun  bool
}

// importCommand makes cmd list or import the source that read returns, or update a catalog from it.
func importCommand(cmd *cobra.Command, read func(ctx context.Context, args []string) (*importer.Source, error)) *cobra.Command {
	var f importFlags
	cmd.Flags().StringSliceVar(&f.only, "only", nil, "print a catalog of these `NAMES`, separated by commas")
	cmd.Flags().BoolVar(&f.all, "all", false, "print a catalog of all that is listed")
	cmd.Flags().StringVar(&f.filter, "filter", "", "list only what has each of these `WORDS`")
	cmd.Flags().StringVar(&f.service, "service", "", "the service's `NAME`, which starts each tool's (default from the source)")
	cmd.Flags().BoolVar(&f.update, "update", false, "show what the source has changed since the catalog was imported, and renew its pins")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "with --update: write nothing, and fail if a tool of the catalog has changed")
	catalogFlag(cmd, &f.catalog)
	jsonFlag(cmd, &f.asJSON)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return f.check(cmd) }
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		ctx, release := untilInterrupted(cmd.Context())
		stop := terminal.Progress(cmd.ErrOrStderr(), "Reading the source")
		source, err := read(ctx, args)
		stop()
		release()
		if err != nil {
			return err
		}
		if f.update {
			return f.updateCatalog(cmd, source)
		}
		offer := importer.NewOffer(source, f.service)
		if f.all || len(f.only) > 0 {
			return f.printCatalog(cmd, offer)
		}
		return deliver(cmd, newImportListing(cmd, args, source, offer, f.filter), f.asJSON)
	})
	return cmd
}

func (f *importFlags) check(cmd *cobra.Command) error {
	switch picks := cmd.Flags().Changed("only"); {
	case f.update && (picks || f.all || f.asJSON || f.filter != ""):
		return errors.New("--update takes a whole service, so it goes with none of --only, --all, --filter and --json")
	case f.update:
	case f.dryRun || cmd.Flags().Changed("catalog"):
		return errors.New("-c and --dry-run are for --update; a new catalog goes to standard output")
	case picks && len(f.only) == 0:
		return errors.New("--only names nothing; leave it out to list what is there")
	case picks && (f.all || f.filter != ""):
		return errors.New("--only goes with neither --all nor --filter")
	case f.asJSON && (picks || f.all):
		return errors.New("--json is for the listing; a catalog is YAML")
	case cmd.Flags().Changed("service"):
		return importer.CheckService(f.service)
	}
	return nil
}

func (f *importFlags) printCatalog(cmd *cobra.Command, offer *importer.Offer) (err error) {
	entries := offer.Matching(f.filter)
	if !f.all {
		if entries, err = offer.Named(f.only); err != nil {
			return err
		}
	}
	stop := terminal.Progress(cmd.ErrOrStderr(), "Drafting the tools")
	result, err := offer.Build(entries)
	stop()
	if err != nil {
		return err
	}
	p := terminal.NewPrinter(cmd.ErrOrStderr())
	printLeftOut(p, result.LeftOut)
	switch {
	case !f.all && len(result.LeftOut) > 0:
		return fmt.Errorf("%s cannot be imported; pick again", terminal.Count(len(result.LeftOut), "pick"))
	case len(result.Tools) == 0:
		return errors.New("there is nothing to import; leave out --all to list what is there")
	}
	if err := offer.MakeLogins(result); err != nil {
		return err
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), result.Catalog); err != nil {
		return err
	}
	printImported(p, result)
	return nil
}
