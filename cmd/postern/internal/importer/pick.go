package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/text/suggest"
)

// Offer is a source's candidates, each with the name that it would have.
type Offer struct {
	Service string
	Entries []Entry
	source  *Source
	// byKey and byID find the first entry with a name, or with an id of the source.
	byKey, byID map[string]*Entry
}

// Entry is a candidate as a listing shows it.
type Entry struct {
	// Key is its name within the service.
	Key     string `json:"name"`
	ID      string `json:"id"`
	Origin  string `json:"origin,omitempty"`
	Side    string `json:"side"`
	Summary string `json:"summary"`
	LeftOut string `json:"left_out,omitempty"`

	candidate Candidate
}

// Pin is the digest that the entry's step has, if it has one.
func (e Entry) Pin() string { return e.candidate.Pin }

// The sides of a service.
const (
	Read  = "read"
	Write = "write"
)

// NewOffer names the candidates. An empty service is named after the source.
func NewOffer(source *Source, service string) *Offer {
	o := &Offer{Service: cmp.Or(service, serviceName(source.Name)), source: source, byKey: map[string]*Entry{}, byID: map[string]*Entry{}}
	for _, c := range source.Candidates {
		e := Entry{
			Key: toolKey(o.Service, c.ID), ID: Plain(c.ID, longestNote), Origin: Plain(c.Origin, longestNote), Side: Write,
			Summary: firstSentence(c.Summary), LeftOut: Plain(c.LeftOut, longestNote), candidate: c,
		}
		if c.Reads {
			e.Side = Read
		}
		if o.byKey[e.Key] != nil { // The source has used one id twice.
			e.Key = toolKey(o.Service, c.ID+" "+c.Origin)
		}
		if o.byKey[e.Key] != nil {
			e.LeftOut = "another has the same name"
		}
		o.byKey[e.Key], o.byID[c.ID] = cmp.Or(o.byKey[e.Key], &e), cmp.Or(o.byID[c.ID], &e)
		o.Entries = append(o.Entries, e)
	}
	return o
}

// WithKey returns the entry of this name, or nil.
func (o *Offer) WithKey(key string) *Entry { return o.byKey[key] }

// WithID returns the entry with exactly this id in the source, or nil.
func (o *Offer) WithID(id string) *Entry { return o.byID[id] }

// Matching returns the entries that have every word of the filter, in any case.
func (o *Offer) Matching(filter string) []Entry {
	words := strings.Fields(strings.ToLower(filter))
	return slices.DeleteFunc(append([]Entry{}, o.Entries...), func(e Entry) bool {
		text := strings.ToLower(strings.Join(append([]string{e.Key, e.ID, e.Origin, e.Side, e.Summary}, e.candidate.Tags...), " "))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}

// Named returns the entries with these names or ids, each once.
func (o *Offer) Named(names []string) ([]Entry, error) {
	var picked []Entry
	var problems []error
	for _, name := range names {
		e, err := o.find(strings.TrimSpace(name))
		if err != nil {
			problems = append(problems, err)
		} else if !slices.ContainsFunc(picked, func(p Entry) bool { return p.Key == e.Key }) {
			picked = append(picked, e)
		}
	}
	return picked, errors.Join(problems...)
}

func (o *Offer) find(name string) (Entry, error) {
	if e := cmp.Or(o.byKey[name], o.byID[name], o.byKey[strings.TrimPrefix(name, o.Service+"_")]); e != nil {
		return *e, nil
	}
	var known []string
	for _, e := range o.Entries {
		if e.ID == name { // As it is listed, which may be cleaned or cut.
			return e, nil
		}
		known = append(known, e.Key, e.ID, o.Service+"_"+e.Key)
	}
	if nearest, ok := suggest.Nearest(name, known); ok {
		return Entry{}, fmt.Errorf("there is no %s %q; did you mean %s?", o.source.Noun, name, nearest)
	}
	return Entry{}, fmt.Errorf("there is no %s %q; leave out --only to list them", o.source.Noun, name)
}
