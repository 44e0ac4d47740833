package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

// These stop a few lines of aliases from standing for gigabytes.
const (
	maxNodes = 2_000_000
	maxDepth = 100
	// bytesPerNode is how much text counts as one more node.
	bytesPerNode = 32
)

// Parse reads one YAML document. It returns nil if there is none to read.
// Problems found now, and later through any of its nodes, go to problems.
func Parse(name string, content []byte, problems *Problems) *Node {
	return parse(name, content, problems, nil)
}

// ParseLenient is Parse for a document that someone else wrote. It passes over a tag that it does not know. Of a
// repeated key the last value counts, as in JSON, and repeated is told of it.
func ParseLenient(name string, content []byte, problems *Problems, repeated func(key string, line int)) *Node {
	return parse(name, content, problems, repeated)
}

func parse(name string, content []byte, problems *Problems, repeated func(key string, line int)) *Node {
	text := textfile.Decode(content)
	f := &file{name: name, lines: strings.Split(text, "\n"), problems: problems}
	if at := slices.IndexFunc(f.lines, isBinary); at >= 0 {
		(&Node{file: f, line: at + 1, column: 1}).Errorf("this line is not UTF-8 text; save the file as UTF-8")
		return nil
	}
	document, err := decode(text)
	if err != nil {
		*problems = append(*problems, f.syntaxProblem(err))
		return nil
	}
	r := resolver{file: f, done: map[*yaml.Node]*Node{}, repeated: repeated}
	root := r.resolve(document, 0)
	if r.gaveUp {
		return nil
	}
	return root
}

func isBinary(line string) bool { return !utf8.ValidString(line) || strings.ContainsRune(line, 0) }

func decode(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var found *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && found == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case found != nil:
			return nil, secondDocument{document.Line}
		default:
			found = document.Content[0]
		}
	}
}

type secondDocument struct{ line int }

func (secondDocument) Error() string { return "a second document starts here" }

func (f *file) syntaxProblem(err error) Problem {
	problem := Problem{File: f.name, Line: 1, Column: 1, Message: err.Error() + "; write one YAML mapping"}
	if second, ok := errors.AsType[secondDocument](err); ok {
		problem.Line = second.line
	}
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		problem.Line, problem.Column = max(syntax.Mark.Line, 1), max(syntax.Mark.Column, 1)
		problem.Message = fmt.Sprintf("this is not valid YAML: %s; indent with spaces, and quote any text that holds `: `, ` #` or braces", oneLine(syntax.Message))
	}
	// The parser may stumble only on the line after the one at fault.
	for line := problem.Line; line >= problem.Line-1; line-- {
		if strings.ContainsRune(f.textFrom(line, 0), '\u00A0') {
			problem.Message += fmt.Sprintf(" (line %d has a no-break space, which YAML does not take for a space)", line)
			break
		}
	}
	return problem
}

// resolver turns yaml.Nodes into Nodes. An alias shares its anchor's Node.
type resolver struct {
	file   *file
	done   map[*yaml.Node]*Node // nil while the node is still being resolved
	gaveUp bool
	// repeated is nil unless the reading is lenient.
	repeated func(key string, line int)
}

func (r *resolver) resolve(source *yaml.Node, depth int) *Node {
	n := &Node{file: r.file, line: source.Line, column: source.Column, size: 1}
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	known, seen := r.done[source]
	switch {
	case r.gaveUp:
		return n
	case seen && known == nil:
		return r.giveUp(n, "this alias is inside its own anchor; write the value out")
	case seen:
		return known
	case depth > maxDepth:
		return r.giveUp(n, fmt.Sprintf("this is nested more than %d deep; flatten it", maxDepth))
	}
	r.done[source] = nil
	r.fill(n, source, depth)
	r.done[source] = n
	if n.size > maxNodes && !r.gaveUp {
		return r.giveUp(n, fmt.Sprintf("with its aliases this holds more than %d values; use fewer", maxNodes))
	}
	return n
}

func (r *resolver) giveUp(n *Node, message string) *Node {
	n.Errorf("%s", message)
	r.gaveUp = true
	return n
}

var tagsOfKind = map[yaml.Kind][]string{
	yaml.ScalarNode:   {"!!str", "!!int", "!!float", "!!bool", "!!null"},
	yaml.SequenceNode: {"!!seq"},
	yaml.MappingNode:  {"!!map"},
}

func (r *resolver) fill(n *Node, source *yaml.Node, depth int) {
	n.tag = source.ShortTag()
	if r.repeated == nil && source.Style&yaml.TaggedStyle != 0 && !slices.Contains(tagsOfKind[source.Kind], n.tag) {
		n.Errorf("the YAML tag %s means nothing here; put the value in quotes", n.tag)
	}
	switch source.Kind {
	case yaml.SequenceNode:
		n.kind = sequence
		for _, item := range source.Content {
			resolved := r.resolve(item, depth+1)
			n.items, n.size = append(n.items, resolved), n.size+resolved.size
		}
	case yaml.MappingNode:
		n.kind = mapping
		r.fillMapping(n, source.Content, depth)
	default:
		n.text, n.block = source.Value, source.Style&yaml.LiteralStyle != 0
		n.size += len(n.text) / bytesPerNode
	}
}

// fillMapping lets a mapping's own keys win over merged ones, and an earlier merge over a later.
func (r *resolver) fillMapping(n *Node, pairs []*yaml.Node, depth int) {
	var merged []Entry
	taken, places := map[string]*Node{}, map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, v := r.resolve(pair[0], depth+1), r.resolve(pair[1], depth+1)
		switch n.size += key.size - 1 + v.size; {
		case r.gaveUp || n.size > maxNodes:
			return
		case key.tag == "!!merge":
			merged = append(merged, mergedEntries(v)...)
		case key.kind != scalar:
			key.Errorf("a key must be text; put it in quotes")
		case taken[key.text] != nil && r.repeated != nil:
			r.repeated(key.text, key.line)
			n.entries[places[key.text]].Value = v
		case taken[key.text] != nil:
			key.Errorf("`%s` is already set on line %d; keep one of them", key.text, taken[key.text].line)
		default:
			taken[key.text], places[key.text] = key, len(n.entries)
			n.entries = append(n.entries, Entry{Name: key.text, Key: key, Value: v})
		}
	}
	for _, entry := range merged {
		if taken[entry.Name] == nil {
			taken[entry.Name] = entry.Key
			n.entries = append(n.entries, entry)
		}
	}
}

func mergedEntries(from *Node) []Entry {
	if !from.IsList() {
		return from.Entries()
	}
	var entries []Entry
	for _, item := range from.items {
		entries = append(entries, item.Entries()...)
	}
	return entries
}
