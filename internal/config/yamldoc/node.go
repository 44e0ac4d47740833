// Package yamldoc reads a YAML file strictly, and gathers every fault with its
// position, so that an author sees them all at once.
//
// A Node's methods never fail. They note the problem and return a zero value,
// and on a nil Node, which stands for an absent key, they return the default.
package yamldoc

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/text/suggest"
)

type kind byte

const (
	scalar kind = iota
	sequence
	mapping
)

// Node is one value, with its aliases and merge keys resolved.
type Node struct {
	kind    kind
	block   bool // a | scalar, whose lines are the file's lines
	tag     string
	text    string
	items   []*Node
	entries []Entry
	size    int // how many nodes it stands for, a long text being several

	file         *file
	line, column int
}

// Entry is one member of a mapping.
type Entry struct {
	Name  string
	Key   *Node
	Value *Node
}

type file struct {
	name     string
	lines    []string
	problems *Problems
}

// Forget lets go of all under n, and of its file's text. Each node still has its place.
func (n *Node) Forget() {
	if n == nil {
		return
	}
	items, entries := n.items, n.entries
	n.items, n.entries, n.file.lines = nil, nil, nil
	for _, item := range items {
		item.Forget()
	}
	for _, entry := range entries {
		entry.Value.Forget()
	}
}

// Copy returns a copy of n and of all under it, whose faults are noted in other problems.
func (n *Node) Copy(problems *Problems) *Node {
	if n == nil {
		return nil
	}
	copied := *n
	copied.file, copied.items, copied.entries = &file{n.file.name, n.file.lines, problems}, nil, nil
	for _, item := range n.items {
		copied.items = append(copied.items, item.Copy(problems))
	}
	for _, e := range n.entries {
		copied.entries = append(copied.entries, Entry{e.Name, e.Key.Copy(problems), e.Value.Copy(problems)})
	}
	return &copied
}

// Problem describes a fault at n without noting it.
func (n *Node) Problem(format string, a ...any) Problem {
	return Problem{File: n.file.name, Line: n.line, Column: n.column, Message: oneLine(fmt.Sprintf(format, a...))}
}

// Errorf notes a fault at n.
func (n *Node) Errorf(format string, a ...any) { n.Breaks("", format, a...) }

// Breaks notes a fault at n under a rule's name.
func (n *Node) Breaks(rule, format string, a ...any) {
	problem := n.Problem(format, a...)
	problem.Rule = rule
	*n.file.problems = append(*n.file.problems, problem)
}

// All yields n and every key and value under it.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.visit(yield) }
}

func (n *Node) visit(yield func(*Node) bool) bool {
	return n == nil || (yield(n) &&
		!slices.ContainsFunc(n.items, func(item *Node) bool { return !item.visit(yield) }) &&
		!slices.ContainsFunc(n.entries, func(e Entry) bool { return !e.Key.visit(yield) || !e.Value.visit(yield) }))
}

// At returns the place of a byte of n's text, as nearly as it is known.
func (n *Node) At(offset int) *Node {
	if offset < 0 || offset > len(n.text) {
		return n
	}
	line, from := n.line, n.column-1
	if n.block {
		line, from = n.line+1+strings.Count(n.text[:offset], "\n"), 0
	}
	start := strings.LastIndexByte(n.text[:offset], '\n') + 1
	text, _, _ := strings.Cut(n.text[start:], "\n")
	// Folded or escaped text is not in the file as it reads here.
	before, _, found := strings.Cut(n.file.textFrom(line, from), text)
	if !found {
		return n
	}
	return &Node{file: n.file, line: line, column: from + utf8.RuneCountInString(before+n.text[start:offset]) + 1}
}

// textFrom returns a line less its first characters.
func (f *file) textFrom(line, skipped int) string {
	if line < 1 || line > len(f.lines) {
		return ""
	}
	text := f.lines[line-1]
	for at := range text {
		if skipped--; skipped < 0 {
			return text[at:]
		}
	}
	return ""
}

// Place is "file:line:column".
func (n *Node) Place() string { return fmt.Sprintf("%s:%d:%d", n.file.name, n.line, n.column) }

// Dir is the folder of the file that holds n.
func (n *Node) Dir() string { return filepath.Dir(n.file.name) }

// IsMapping reports whether n is a mapping.
func (n *Node) IsMapping() bool { return n != nil && n.kind == mapping }

// IsList reports whether n is a list.
func (n *Node) IsList() bool { return n != nil && n.kind == sequence }

// IsText reports whether n is a scalar that YAML reads as a string.
func (n *Node) IsText() bool {
	return n != nil && n.kind == scalar && !slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, n.tag)
}

// IsEmpty reports whether n is absent, null, or a list or mapping with nothing in it.
func (n *Node) IsEmpty() bool {
	return n.isNull() || (n.kind != scalar && len(n.items)+len(n.entries) == 0)
}

func (n *Node) isNull() bool { return n == nil || n.tag == "!!null" }

// Items returns the items of a list.
func (n *Node) Items() []*Node {
	if n.isNull() {
		return nil
	}
	if n.kind != sequence {
		n.Errorf("a list is expected here; put it in [ ], or start each item with a dash")
	}
	return n.items
}

// Entries returns the members of a mapping, in the order written.
func (n *Node) Entries() []Entry {
	if n.isNull() {
		return nil
	}
	if n.kind != mapping {
		n.Errorf("a mapping is expected here; write `key: value` pairs")
	}
	return n.entries
}

// Entry returns the named member of a mapping. Its Key is nil if there is none.
func (n *Node) Entry(name string) Entry {
	if n != nil {
		for _, entry := range n.entries {
			if entry.Name == name {
				return entry
			}
		}
	}
	return Entry{}
}

// Get returns the value of the named key, or nil.
func (n *Node) Get(name string) *Node { return n.Entry(name).Value }

// Need is Get, and notes a missing key along with how to supply it.
func (n *Node) Need(name, fix string) *Node {
	found := n.Get(name)
	if found == nil && n != nil && (n.kind == mapping || n.isNull()) {
		n.Errorf("`%s` is missing; %s", name, fix)
	}
	return found
}

// Only notes each key of a mapping that is not one of known. It returns the
// mapping as it was likely meant, so that one typo makes one problem: a
// misspelled key has its right name, and any other unknown key is gone.
func (n *Node) Only(known ...string) *Node {
	meant := n.Without(func(e Entry) bool { return !slices.Contains(known, e.Name) })
	for _, entry := range n.Entries() {
		if slices.Contains(known, entry.Name) {
			continue
		}
		entry.Key.unknown("unknown key `%s`; %s", entry.Name, known)
		if nearest, ok := suggest.Nearest(entry.Name, known); ok && meant.Get(nearest) == nil {
			entry.Name = nearest
			meant = meant.With(entry)
		}
	}
	return meant
}

// unknown notes a name that is not one of known. The format takes the name and the advice.
func (n *Node) unknown(format, name string, known []string) {
	problem := n.Problem(format, name, Instead(name, known))
	problem.Choices = strings.Join(known, " ")
	*n.file.problems = append(*n.file.problems, problem)
}

// Instead advises which of the known names to write in place of a wrong one.
func Instead(wrong string, known []string) string {
	const mostListed = 40
	if nearest, ok := suggest.Nearest(wrong, known); ok {
		return fmt.Sprintf("did you mean `%s`?", nearest)
	}
	if len(known) == 0 || len(known) > mostListed {
		return "declare it first, or remove it"
	}
	return "use one of " + strings.Join(known, ", ")
}

// Without returns the mapping less the members that drop picks.
func (n *Node) Without(drop func(Entry) bool) *Node {
	if !n.IsMapping() {
		return n
	}
	copied := *n
	copied.entries = slices.DeleteFunc(slices.Clone(n.entries), drop)
	return &copied
}

// With returns the mapping with entry added, or put in place of its namesake.
func (n *Node) With(entry Entry) *Node {
	copied := *n
	copied.kind, copied.tag = mapping, "!!map"
	copied.entries = slices.Clone(n.entries)
	if at := slices.IndexFunc(n.entries, func(e Entry) bool { return e.Name == entry.Name }); at >= 0 {
		copied.entries[at] = entry
	} else {
		copied.entries = append(copied.entries, entry)
	}
	return &copied
}

// WithItems returns a list of the items, in n's place.
func (n *Node) WithItems(items []*Node) *Node {
	copied := *n
	copied.kind, copied.tag = sequence, "!!seq"
	copied.items = items
	return &copied
}

// Patch lays patch over n as RFC 7386 does: mappings merge key by key, null
// removes a key, and anything else replaces.
func (n *Node) Patch(patch *Node) *Node {
	if !patch.IsMapping() {
		return patch
	}
	if !n.IsMapping() {
		n = patch.Without(func(Entry) bool { return true })
	}
	for _, entry := range patch.entries {
		if entry.Value.isNull() {
			n = n.Without(func(e Entry) bool { return e.Name == entry.Name })
			continue
		}
		entry.Value = n.Get(entry.Name).Patch(entry.Value)
		n = n.With(entry)
	}
	return n
}
