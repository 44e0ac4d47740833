package importer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// Result is an import.
type Result struct {
	// Catalog is empty if every entry was left out.
	Catalog string
	Tools   []Tool
	LeftOut []Entry
	// Notes are those on the source as a whole.
	Notes []string
	// Choice is what the author has to decide, if anything.
	Choice string
	// Variables are what the author has to set.
	Variables []string
	// Commands are what the author has to run before the first call.
	Commands []string
}

// Tool is an entry that was imported.
type Tool struct {
	Entry
	// Name is what a client sees.
	Name  string
	Notes []string
	// Required names the arguments that a call must have.
	Required []string

	draft *Draft
}

// Build makes a catalog of the entries. Any that would keep it from loading is left out, with the reason.
func (o *Offer) Build(entries []Entry) (*Result, error) {
	if most := value.DefaultLimits().Tools; len(entries) > most {
		return nil, fmt.Errorf("a catalog holds up to %d tools, and this would have %d; pick some with --only or --filter", most, len(entries))
	}
	r := &Result{}
	for _, note := range o.source.Notes {
		r.Notes = append(r.Notes, Plain(note, longestDescription))
	}
	for _, e := range entries {
		if t, err := o.Draft(e); err != nil {
			r.leaveOut(e, err)
		} else {
			r.Tools = append(r.Tools, t)
			r.Notes = append(r.Notes, slices.DeleteFunc(t.draft.remarks, func(note string) bool { return slices.Contains(r.Notes, note) })...)
		}
	}
	if len(r.Tools) == 0 {
		return r, nil
	}
	if o.write(r); load(r.Catalog) == nil {
		return r, nil
	}
	r.Tools = slices.DeleteFunc(r.Tools, func(t Tool) bool {
		alone, _ := o.print([]Tool{t})
		err := load(alone)
		if err != nil {
			r.leaveOut(t.Entry, err)
		}
		return err != nil
	})
	if len(r.Tools) == 0 {
		return &Result{LeftOut: r.LeftOut, Notes: r.Notes}, nil
	}
	o.write(r)
	if err := load(r.Catalog); err != nil {
		return nil, fmt.Errorf("these tools do not make one catalog (%w); pick fewer with --only", err)
	}
	return r, nil
}

// write makes the catalog of the result's tools.
func (o *Offer) write(r *Result) {
	r.Catalog, r.Variables = o.print(r.Tools)
	if r.Choice = ""; o.offersChoice(r.Tools) {
		r.Choice = o.worded(choiceNote)
	}
}

func (r *Result) leaveOut(e Entry, why error) {
	e.LeftOut = Plain(why.Error(), longestNote)
	r.LeftOut = append(r.LeftOut, e)
}

// Draft makes a tool of an entry, or says why it cannot.
func (o *Offer) Draft(e Entry) (Tool, error) {
	if e.LeftOut != "" {
		return Tool{}, errors.New(e.LeftOut)
	}
	d := &Draft{reads: e.Side == Read}
	if err := e.candidate.Fill(d); err != nil {
		return Tool{}, err
	}
	if len(Plain(d.Does, 2*longestDoes)) > longestDoes {
		d.Notef("its description is cut at %d bytes", longestDoes)
	}
	if d.Does = cmp.Or(Plain(d.Does, longestDoes), Plain(e.candidate.Summary, longestDoes)); d.Does == "" {
		d.Does = cmp.Or(e.Origin, e.ID, e.Key)
		d.Notef("it has no description; write `does`")
	}
	t := Tool{Entry: e, Name: o.Service + "_" + e.Key, Notes: d.notes, draft: d}
	for _, argument := range d.arguments {
		if declared, _ := argument.Value.(value.Object); !hasAny(declared, "optional", "default") {
			t.Required = append(t.Required, argument.Name)
		}
	}
	return t, nil
}

// load returns the first fault that `postern check` would find.
func load(text string) error {
	dir, err := os.MkdirTemp("", "postern-import-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "postern.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	_, err = catalog.Load(catalog.Source{File: file})
	if problems, ok := errors.AsType[catalog.Problems](err); ok {
		return errors.New(problems[0].Message)
	}
	return err
}
