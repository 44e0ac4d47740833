package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/cmd/postern/internal/importer/update"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
)

func (f *importFlags) updateCatalog(cmd *cobra.Command, source *importer.Source) error {
	plan, err := update.Compare(f.catalog, source, f.service)
	if err != nil {
		return err
	}
	p, files := terminal.NewPrinter(cmd.OutOrStdout()), strings.Join(plan.Files(), ", ")
	switch printPlan(p, plan); {
	case p.Err() != nil: // Nothing is renewed that was not shown.
		return fmt.Errorf("%w; nothing was changed", p.Err())
	case files == "":
	case f.dryRun:
		p.Line("Without --dry-run, this would be recorded in %s.", files)
	default:
		if err := plan.Write(); err != nil {
			return err
		}
		p.Line("Renewed the pins and `imported` keys of %s. Make any other edit yourself, and run `postern check`.", files)
	}
	if slices.ContainsFunc(plan.Changes, func(c update.Change) bool { return f.dryRun || c.Gone != "" }) {
		return errReported
	}
	return nil
}

func printPlan(p terminal.Printer, plan *update.Plan) {
	if plan.Elsewhere {
		p.Line("note: the service %s gives another address than this source's", plan.Service)
	}
	if len(plan.Unfollowed) > 0 {
		p.Line("note: no change is seen, beyond what a pin covers, in %s. To follow a tool, give it `imported: NAME`, with its name in the source's listing",
			strings.Join(plan.Unfollowed, ", "))
	}
	for _, e := range plan.New {
		p.Line("new: %s (%s) %s", e.Key, e.Side, e.Summary)
	}
	gone, differs := 0, false
	for _, c := range plan.Changes {
		if c.Gone != "" {
			gone++
			p.Line("gone: %s, of %s at %s: %s", visible(c.Name), c.Tool, c.Place, visible(c.Gone))
		} else {
			differs = differs || c.Differences != nil
			printChange(p, c)
		}
	}
	if differs {
		p.Line("A line with - is the catalog's, with your edits. One with + is what an import would now draft.")
	}
	p.Line("%s: %d new, %d changed, %d gone.", plan.Service, len(plan.New), len(plan.Changes)-gone, gone)
}

func printChange(p terminal.Printer, c update.Change) {
	shown := func(v value.Value) string { return visible(string(value.JSON(v))) }
	p.Line("changed: %s, of %s at %s", visible(c.Name), c.Tool, c.Place)
	if c.MayWrite {
		p.Line("  it is a read in the catalog, and the source does not say that it only reads")
	}
	for _, part := range c.Parts {
		switch {
		case part.Value == nil:
			p.Line("  it no longer has %s", visible(part.Name))
		case part.Name == part.Shapes: // The differences show it.
			p.Line("  %s has changed", part.Name)
		default:
			p.Line("  %s is now %s", part.Name, shown(part.Value))
		}
	}
	for _, d := range c.Differences {
		if d.Catalog != nil {
			p.Line("  - %s: %s", visible(d.Path), shown(d.Catalog))
		}
		if d.Drafted != nil {
			p.Line("  + %s: %s", visible(d.Path), shown(d.Drafted))
		}
	}
	for _, pin := range c.Pins {
		p.Line("  the pin at %s\n    from %s\n    to   %s", pin.Place, pin.Old, pin.New)
	}
}

// visible spells out what a terminal would hide or obey.
func visible(text string) string {
	var line strings.Builder
	for _, r := range text {
		if (r < ' ' || r > '~') && (r == '\n' || legible.Hides(string(r))) {
			fmt.Fprintf(&line, `\u{%04X}`, r)
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}
