package command

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

// importListing is what a source offers.
type importListing struct {
	Service string           `json:"service"`
	Total   int              `json:"total"`
	Tools   []importer.Entry `json:"tools"`

	noun string
	// again is the command line with more flags.
	again func(flags ...string) string
}

func newImportListing(cmd *cobra.Command, args []string, source *importer.Source, offer *importer.Offer, filter string) importListing {
	return importListing{
		Service: offer.Service, Total: len(offer.Entries), Tools: offer.Matching(filter), noun: source.Noun,
		again: func(flags ...string) string { return importLine(cmd, args, flags) },
	}
}

func (importListing) fine() bool { return true }

func (l importListing) print(p terminal.Printer) {
	const aFew, aScreenful = 3, 30
	var rows [][]string
	var picks []string
	for _, e := range l.Tools {
		if e.LeftOut != "" {
			e.Summary = "(left out: " + e.LeftOut + ")"
		}
		row := []string{e.Key, e.Side, e.Summary}
		if e.Origin != "" {
			row = slices.Insert(row, 2, e.Origin)
		}
		rows = append(rows, row)
	}
	for _, side := range []string{importer.Read, importer.Write} {
		for _, e := range l.Tools {
			if e.Side == side && e.LeftOut == "" && len(picks) < aFew {
				picks = append(picks, e.Key)
			}
		}
	}
	if len(rows) > 0 {
		p.Table(rows)
		p.Line("")
	}
	if total := terminal.Count(l.Total, l.noun); len(l.Tools) < l.Total {
		p.Line("The filter keeps %d of %s.", len(l.Tools), total)
	} else {
		p.Line("Found %s.", total)
	}
	if len(l.Tools) > aScreenful {
		p.Line("Narrow the list with --filter WORDS.")
	}
	if len(picks) > 0 {
		p.Line("A model chooses best among a few tools, so pick those that the job needs. For example:")
		p.Line("\n  %s > postern.yaml", p.Bold(l.again("--only", strings.Join(picks, ","))))
	}
}

// importLine repeats the command line, with more flags in place of --filter.
func importLine(cmd *cobra.Command, args, more []string) string {
	dash := len(args)
	if cmd.ArgsLenAtDash() >= 0 {
		dash = cmd.ArgsLenAtDash()
	}
	words := slices.Clone(args[:dash])
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, v := range values {
			switch {
			case flag.Name == "filter":
			case flag.NoOptDefVal == "":
				words = append(words, "--"+flag.Name, v)
			case flag.NoOptDefVal == v:
				words = append(words, "--"+flag.Name)
			}
		}
	})
	if words = append(words, more...); dash < len(args) {
		words = slices.Concat(words, []string{"--"}, args[dash:])
	}
	line := cmd.CommandPath()
	for _, word := range words {
		line += " " + importWord(word)
	}
	return line
}

// importWord quotes a word for a shell. It does not repeat a URL that may hold a secret.
func importWord(word string) string {
	if u, err := url.Parse(word); err == nil && u.Host != "" && (u.User != nil || u.RawQuery != "") {
		return "URL"
	}
	return terminal.ShellWord(word)
}

func printLeftOut(p terminal.Printer, entries []importer.Entry) {
	for _, e := range entries {
		p.Line("%s %s: %s", p.Yellow("left out:"), e.Key, e.LeftOut)
	}
}

func printImported(p terminal.Printer, r *importer.Result) {
	const many = 20
	for _, note := range r.Notes {
		p.Line("%s %s", p.Yellow("note:"), note)
	}
	reads := 0
	for _, t := range r.Tools {
		for _, note := range t.Notes {
			p.Line("%s %s: %s", p.Yellow("note:"), t.Key, note)
		}
		if t.Side == importer.Read {
			reads++
		}
	}
	if r.Choice != "" {
		p.Line("%s %s", p.Yellow("choose:"), r.Choice)
	}
	p.Line("Imported %s and %s.", terminal.Count(reads, "read tool"), terminal.Count(len(r.Tools)-reads, "write tool"))
	if len(r.Tools) > many {
		p.Line("A model chooses badly among more than about %d. Pick a few with --only.", many)
	}
	p.Line("With the catalog saved as postern.yaml:\n")
	if len(r.Variables) > 0 {
		p.Line("  export %s=...", strings.Join(r.Variables, "=... "))
	}
	for _, command := range r.Commands {
		p.Line("  %s", command)
	}
	p.Line("  postern check")
	// A first try should change nothing, and need little.
	easiest := slices.MinFunc(r.Tools, func(a, b importer.Tool) int {
		return cmp.Or(cmp.Compare(a.Side, b.Side), cmp.Compare(len(a.Required), len(b.Required)))
	})
	p.Line("  postern call %s", strings.TrimSpace(easiest.Name+" "+strings.Join(append(slices.Clone(easiest.Required), ""), "=... ")))
}
