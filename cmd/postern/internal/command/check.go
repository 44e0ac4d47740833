package command

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
)

func newCheck() *cobra.Command {
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate a catalog, without its secrets or the network",
		Args:  cobra.NoArgs,
		RunE:  action(func(cmd *cobra.Command, _ []string) error { return deliver(cmd, check(file), asJSON) }),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type checkReport struct {
	OK         bool             `json:"ok"`
	File       string           `json:"file"`
	Errors     catalog.Problems `json:"errors"`
	Warnings   catalog.Problems `json:"warnings"`
	Services   int              `json:"services"`
	ReadTools  int              `json:"read_tools"`
	WriteTools int              `json:"write_tools"`
}

func check(file string) checkReport {
	r := checkReport{File: file, Errors: catalog.Problems{}, Warnings: catalog.Problems{}}
	c, err := catalog.Load(catalog.Source{File: file})
	if problems, ok := errors.AsType[catalog.Problems](err); ok {
		r.Errors = problems
		return r
	}
	if err != nil {
		r.Errors = catalog.Problems{{File: file, Message: err.Error()}}
		return r
	}
	r.OK, r.Services, r.ReadTools, r.WriteTools = true, len(c.Services), len(c.ReadTools()), len(c.WriteTools())
	r.Warnings = append(r.Warnings, c.Warnings...)
	if c.Auth == nil && r.WriteTools > 0 {
		// The catalog warns of each write tool only once it has an issuer.
		r.Warnings = append(r.Warnings, catalog.Problem{File: file, Line: 1, Column: 1,
			Message: "nothing says who may call the write tools; before you deploy, add `auth` with `issuers` and `grants`"})
	}
	return r
}

func (r checkReport) fine() bool { return r.OK }

func (r checkReport) print(p terminal.Printer) {
	for _, problem := range r.Errors {
		if problem.Line == 0 {
			p.Line("%s", problem.Message)
		} else {
			p.Line("%s", problem)
		}
	}
	for _, warning := range r.Warnings {
		warning.Message = p.Yellow("warning: ") + warning.Message
		p.Line("%s", warning)
	}
	if !r.OK {
		p.Line("%s has %s.", r.File, terminal.Count(len(r.Errors), "error"))
		return
	}
	p.Line("%s is %s: %s, %s, %s.", r.File, p.Green("valid"),
		terminal.Count(r.Services, "service"), terminal.Count(r.ReadTools, "read tool"), terminal.Count(r.WriteTools, "write tool"))
}
