package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/writeserver"
)

// pausing is one of `ops pause`, `ops resume` and `ops pauses`.
type pausing struct {
	catalog, reads string
	asJSON         bool
	change         writeserver.PauseChange
}

func newOpsPause() *cobra.Command {
	return newPauseChange("pause", "Stop writes at once, on every replica",
		"Stop the writes of one caller, client, tool or service, or all writes. Once this returns, no replica begins another.\n"+
			"It needs the catalog's write.audit, and neither Redis nor tools that load. Reads stop by the file that --reads writes.",
		func(p *pausing, ctx context.Context, chain *audit.Chain) (r pausesReport, err error) {
			r.done = "Paused " + p.change.Of.String() + "."
			if r.Changed, err = writeserver.Pause(ctx, chain, p.change); !r.Changed {
				r.done = "Nothing is recorded, since there is already a pause of " + p.change.Of.String() + "."
			}
			r.Problem = doubtAbout(p.catalog, p.change.Of)
			return r, err
		})
}

func newOpsResume() *cobra.Command {
	return newPauseChange("resume", "Lift a pause",
		"Lift the one pause that was made with the same flag. So --all lifts the pause of everything, and leaves any other.",
		func(p *pausing, ctx context.Context, chain *audit.Chain) (r pausesReport, err error) {
			if r.Changed, err = writeserver.Resume(ctx, chain, p.change); r.Changed {
				r.done = "Lifted the pause of " + p.change.Of.String() + "."
			} else {
				r.Problem = "There is no pause of " + p.change.Of.String() + "."
			}
			return r, err
		})
}

type pauseAction func(*pausing, context.Context, *audit.Chain) (pausesReport, error)

func newPauseChange(verb, short, long string, act pauseAction) *cobra.Command {
	var p pausing
	var by operator
	var all bool
	var picked []pause.Selector
	cmd := &cobra.Command{
		Use:   verb + " --caller NAME|--client ID|--tool NAME|--service NAME|--all --reason TEXT",
		Short: short,
		Long:  long,
		Args:  cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if all {
				picked = append(picked, pause.Selector{Kind: pause.All})
			}
			if len(picked) != 1 {
				return fmt.Errorf("say what to %s, with exactly one of --caller, --client, --tool, --service and --all", verb)
			}
			p.change = writeserver.PauseChange{Of: writeserver.Selector{Kind: string(picked[0].Kind), Name: picked[0].Name}, Reason: by.reason, Operator: by.caller()}
			return cmp.Or(by.check("say why, with --reason"), picked[0].Check())
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error { return p.run(cmd, act) }),
	}
	for kind, usage := range map[pause.Kind]string{
		pause.Caller: "the caller whose subject or email address is `NAME`", pause.Client: "the OAuth client with this `ID`",
		pause.Tool: "the tool with this whole `NAME`", pause.Service: "each tool that belongs to the service `NAME`, or changes it",
	} {
		cmd.Flags().Func(string(kind), usage, func(name string) error {
			picked = append(picked, pause.Selector{Kind: kind, Name: strings.TrimSpace(name)})
			return nil
		})
	}
	cmd.Flags().BoolVar(&all, "all", false, "everything")
	by.addFlags(cmd, "why, for the audit chain")
	p.flags(cmd)
	return cmd
}

func newOpsPauses() *cobra.Command {
	var p pausing
	cmd := &cobra.Command{
		Use:   "pauses",
		Short: "List the pauses in force, or write them for the read server",
		Args:  cobra.NoArgs,
		RunE:  action(func(cmd *cobra.Command, _ []string) error { return p.run(cmd, nil) }),
	}
	p.flags(cmd)
	return cmd
}

func (p *pausing) flags(cmd *cobra.Command) {
	catalogFlag(cmd, &p.catalog)
	jsonFlag(cmd, &p.asJSON)
	cmd.Flags().StringVar(&p.reads, "reads", "", "replace the read server's `FILE` of pauses by those in force; - prints it instead")
	cmd.MarkFlagsMutuallyExclusive("json", "reads")
}

// run only lists if act is nil.
func (p *pausing) run(cmd *cobra.Command, act pauseAction) error {
	section, err := findChain(p.catalog)
	if err != nil {
		return err
	}
	if section.Notify != nil {
		p.change.NotifyURL, _ = section.URL.Resolve() // The chain knows the webhooks too.
	}
	chain, err := section.open(cmd, act == nil)
	if err != nil {
		return err
	}
	defer chain.Close()
	var r pausesReport
	if act != nil {
		if r, err = act(p, cmd.Context(), chain); err != nil {
			return err
		}
	}
	if r.Pauses, err = writeserver.Pauses(cmd.Context(), chain); err == nil {
		err = p.writeReads(cmd, r.Pauses)
	}
	switch {
	case err != nil && r.Changed:
		return fmt.Errorf("it is recorded, and holds for writes, but: %w", err)
	case err != nil:
		return err
	case p.reads == "-":
		cmd.SetOut(cmd.ErrOrStderr())
	case p.reads != "":
		r.note = "Wrote them to " + p.reads + ", for the read server."
	case r.Changed && !section.byDev:
		r.note = "Reads are as they were: the read server follows the file in read.pauses, which 'postern ops pauses --reads FILE' writes."
	}
	return deliver(cmd, r, p.asJSON)
}

func (p *pausing) writeReads(cmd *cobra.Command, inForce []writeserver.PauseInForce) (err error) {
	if p.reads == "-" {
		_, err = cmd.OutOrStdout().Write(pause.Format(dev.Selectors(inForce)))
	} else if p.reads != "" {
		err = pause.Save(p.reads, dev.Selectors(inForce))
	}
	return err
}

// doubtAbout catches a misspelled name. The pause is made all the same, since the servers may still have an earlier catalog.
func doubtAbout(file string, s writeserver.Selector) string {
	kind := pause.Kind(s.Kind)
	if kind != pause.Tool && kind != pause.Service {
		return ""
	}
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		return ""
	}
	names := namesOf(c.Tools())
	if kind == pause.Service {
		names = nil
		for _, service := range c.Services {
			names = append(names, service.Name)
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, s.Name) }) {
		return ""
	}
	doubt := fmt.Sprintf("But %s declares no %s %s, so this may stop nothing.", file, s.Kind, s.Name)
	if nearest, ok := nearestName(s.Name, names); ok {
		doubt += " Did you mean " + nearest + "?"
	}
	return doubt
}

type pausesReport struct {
	Changed bool                       `json:"changed"`
	Problem string                     `json:"problem,omitzero"`
	Pauses  []writeserver.PauseInForce `json:"pauses"`

	done, note string
}

func (r pausesReport) fine() bool { return r.Problem == "" }

func (r pausesReport) print(p terminal.Printer) {
	if said := strings.TrimSpace(r.done + " " + r.Problem); said != "" {
		p.Line("%s\n", said)
	}
	rows := [][]string{{"PAUSED", "SINCE", "BY", "WHY"}}
	for _, one := range r.Pauses {
		rows = append(rows, []string{one.String(), one.Since.Format(time.RFC3339), cmp.Or(one.By.Email, one.By.Subject), one.Reason})
	}
	if len(r.Pauses) == 0 {
		p.Line("No write is paused.")
	} else {
		p.Table(rows)
	}
	if r.note != "" {
		p.Line("\n%s", r.note)
	}
}
