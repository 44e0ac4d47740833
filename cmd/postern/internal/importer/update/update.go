// Package update holds a catalog against the source that it was imported from.
// It renews pins and `imported` keys, and changes no other byte.
package update

import (
	"errors"
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/backend/mcp/mcpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Plan is what has changed at a source, and the files that would record it.
type Plan struct {
	Service string
	// Elsewhere is set if the service gives another address than the source's.
	Elsewhere bool
	New       []importer.Entry
	Changes   []Change
	// Unfollowed names the service's tools that have no `imported`.
	Unfollowed []string

	files  []*file
	inputs *catalog.Inputs
}

// Change is how one of the source's tools has changed, for one tool of the catalog that uses it.
type Change struct {
	Name, Tool, Place string
	// Gone is why it can no longer be imported. All below is then empty.
	Gone string
	// Parts are those that are not as they were, or all if that is not known.
	Parts       []importer.Part
	Differences []Difference
	Pins        []Pin
	// MayWrite is set if the catalog has a read, and the source does not say that it only reads.
	MayWrite bool
}

// Pin is one that is renewed.
type Pin struct{ Place, Old, New string }

// Compare reads the catalog, and writes nothing. The service's name may be empty.
func Compare(catalogFile string, source *importer.Source, name string) (*Plan, error) {
	c, inputs, err := catalog.LoadWithInputs(catalog.Source{File: catalogFile})
	if err != nil {
		return nil, err
	}
	service, err := findService(c, source, name)
	if err != nil {
		return nil, err
	}
	w := &walk{offer: importer.NewOffer(source, service.Name), service: service, used: map[string]bool{}}
	w.plan = &Plan{Service: service.Name, Elsewhere: !isAt(service, source), inputs: inputs}
	for _, t := range c.Tools() {
		w.tool(t)
	}
	if n := service.Written.Keys.Get("imported"); n != nil && w.offer.Seen() != "" {
		w.plan.New = slices.DeleteFunc(importer.Seen(n.RawText()).Unseen(w.offer.Entries), func(e importer.Entry) bool { return w.used[e.Key] })
		w.want(n, string(w.offer.Seen()))
	}
	w.plan.files, err = rewrite(w.edits)
	return w.plan, err
}

// findService goes by the address, unless it is given a name.
func findService(c *catalog.Catalog, source *importer.Source, name string) (*catalog.Service, error) {
	kind := source.AddressOf("").Get("type")
	services := slices.DeleteFunc(slices.Clone(c.Services), func(s *catalog.Service) bool { return kind != value.String(s.Type) })
	if name == "" {
		if found := slices.DeleteFunc(slices.Clone(services), func(s *catalog.Service) bool { return !isAt(s, source) }); len(found) == 1 {
			return found[0], nil
		}
		return nil, fmt.Errorf("%s has no service at this source's address, or has several; name one with --service", c.File)
	}
	if at := slices.IndexFunc(services, func(s *catalog.Service) bool { return s.Name == name }); at >= 0 {
		return services[at], nil
	}
	return nil, fmt.Errorf("%s has no service %s of the type %s; check --service and -c", c.File, name, value.Text(kind))
}

func isAt(s *catalog.Service, source *importer.Source) bool {
	return !slices.ContainsFunc(source.AddressOf(s.Name), func(key value.Field) bool {
		return (key.Name == "url" || key.Name == "command") && !value.Equal(s.Written.Keys.Get(key.Name).Value(), key.Value)
	})
}

// walk visits the catalog's tools.
type walk struct {
	offer   *importer.Offer
	service *catalog.Service
	plan    *Plan
	// edits has each pin and each `imported`, changed or not, since an anchor may share one.
	edits []edit
	used  map[string]bool
}

func (w *walk) want(n *yamldoc.Node, text string) {
	if n != nil {
		w.edits = append(w.edits, edit{n, text})
	}
}

// use is what ties a tool of the catalog to one of the source's.
type use struct {
	name string
	// entry is nil if the source no longer has it.
	entry  *importer.Entry
	record *yamldoc.Node
	pins   []*yamldoc.Node
}

func (w *walk) tool(t *catalog.Tool) {
	var uses []*use
	useOf := func(name string, entry *importer.Entry) *use {
		at := slices.IndexFunc(uses, func(u *use) bool { return u.entry == entry && (entry != nil || u.name == name) })
		if at < 0 {
			at, uses = len(uses), append(uses, &use{name: name, entry: entry})
		}
		return uses[at]
	}
	switch record := t.Written.Keys.Get("imported"); {
	case t.Service != w.service:
		w.want(record, record.RawText())
	case record == nil:
		w.plan.Unfollowed = append(w.plan.Unfollowed, t.Name)
	default:
		key := importer.Record(record.RawText()).Key()
		useOf(key, w.offer.WithKey(key)).record = record
	}
	for _, step := range t.AllSteps() {
		call, isCall := step.Request.(*mcpspec.Request)
		if !isCall {
			continue
		}
		pin := step.Written().Get("mcp").Get("pin")
		if step.Credential.Service != w.service {
			w.want(pin, call.Pin)
		} else if u := useOf(call.Tool, w.offer.WithID(call.Tool)); pin != nil {
			u.pins = append(u.pins, pin)
		}
	}
	for _, u := range uses {
		if change := w.compare(t, u); change.Gone != "" || change.Parts != nil {
			w.plan.Changes = append(w.plan.Changes, change)
		}
	}
}

func (w *walk) compare(t *catalog.Tool, u *use) Change {
	change := Change{Name: u.name, Tool: t.Name, Place: t.Place()}
	now, err := importer.Tool{}, errors.New("the source no longer has it")
	if u.entry != nil {
		w.used[u.entry.Key] = true
		now, err = w.offer.Draft(*u.entry)
	}
	if err != nil {
		for _, n := range append(u.pins, u.record) {
			w.want(n, n.RawText())
		}
		change.Gone = err.Error()
		return change
	}
	if record := importer.Record(u.record.RawText()); u.record != nil {
		change.Parts = record.Changed(now)
		if change.Parts != nil {
			record = now.Record()
		}
		w.want(u.record, string(record))
	}
	for _, pin := range u.pins {
		if w.want(pin, now.Pin()); pin.RawText() != now.Pin() {
			change.Pins = append(change.Pins, Pin{Place: pin.Place(), Old: pin.RawText(), New: now.Pin()})
		}
	}
	// No pin is renewed without a sight of what it then covers.
	if change.Pins != nil && !slices.ContainsFunc(change.Parts, func(p importer.Part) bool { return p.Pinned }) {
		change.Parts = append(now.Parts(), slices.DeleteFunc(change.Parts, func(p importer.Part) bool { return p.Value != nil })...)
	}
	change.MayWrite = t.ReadOnly && now.Side == importer.Write
	for _, part := range change.Parts {
		if u.record != nil && part.Shapes != "" {
			change.Differences = append(change.Differences, differences(part.Shapes, t.Written.Keys.Get(part.Shapes).Value(), now.Drafted().Get(part.Shapes))...)
		}
	}
	return change
}

// Difference is a value that the catalog has otherwise than a new draft would. Either may be nil.
type Difference struct {
	Path             string
	Catalog, Drafted value.Value
}

func differences(path string, written, drafted value.Value) (found []Difference) {
	if value.Equal(written, drafted) {
		return nil
	}
	ours, isObject := written.(value.Object)
	theirs, bothAre := drafted.(value.Object)
	if !isObject || !bothAre {
		return []Difference{{path, written, drafted}}
	}
	for _, field := range ours {
		found = append(found, differences(path+"."+field.Name, field.Value, theirs.Get(field.Name))...)
	}
	for _, field := range theirs {
		if _, known := ours.Lookup(field.Name); !known {
			found = append(found, differences(path+"."+field.Name, nil, field.Value)...)
		}
	}
	return found
}
