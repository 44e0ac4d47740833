package markdown

import (
	"bytes"
	"html"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/postern-mcp/postern/internal/value"
)

// block is a part of the document that lies inside no other.
type block struct {
	start int // of its first line
	rank  int // of a heading, else 0
	// text is the source of a heading or a paragraph.
	text string
}

func (b block) isHeading() bool { return b.rank > 0 }

// isProse passes over badges, images and tables.
func (b block) isProse() bool {
	return !b.isHeading() && b.text != "" && b.text[0] != '|' && !strings.HasPrefix(strings.TrimPrefix(b.text, "["), "![")
}

// A parser is safe for concurrent use.
var (
	blockParser   = parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...))
	headingParser = parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(parser.DefaultInlineParsers()...),
	)
)

// topBlocks parses the document from an offset on. It leaves inline markup
// alone, which an outline does not need and which can take quadratic time.
func topBlocks(document string, from int) []block {
	source := flattened(document[from:])
	root := blockParser.Parse(text.NewReader(source))
	var all []block
	for node := root.FirstChild(); node != nil; node = node.NextSibling() {
		var b block
		switch node := node.(type) {
		case *ast.Heading:
			b.rank, b.text = node.Level, sourceOf(node, document[from:])
			b.start = from + bytes.LastIndexByte(source[:node.Pos()], '\n') + 1
		case *ast.Paragraph:
			b.text = sourceOf(node, document[from:])
		}
		all = append(all, b)
	}
	return all
}

func sourceOf(node ast.Node, source string) string {
	lines := node.Lines()
	if lines.Len() == 0 {
		return ""
	}
	return source[lines.At(0).Start:lines.At(lines.Len()-1).Stop]
}

// deepestIndent bounds the quote marks and spaces that open a line.
const deepestIndent = 40

// flattened returns the text with absurd nesting cut short, since the parser's
// time grows with its square. Every offset stays as it was.
func flattened(document string) []byte {
	source := []byte(document)
	for line := range bytes.Lines(source) {
		if at := tooDeep(line); at >= 0 && len(bytes.TrimSpace(line[at:])) > 0 {
			line[at] = 'x'
		}
	}
	return source
}

// tooDeep returns where the marks that open a line pass deepestIndent, or -1.
func tooDeep(line []byte) int {
	indent := 0
	for i, c := range line {
		switch {
		case c == '>' || c == ' ' || c == '\t':
			if indent++; indent > deepestIndent {
				return i
			}
		case !strings.ContainsRune("-+*.)0123456789", rune(c)):
			return -1
		}
	}
	return -1
}

const longestHeading = 300

// plain returns a heading's words without their markup.
func plain(heading string) string {
	heading = strings.Join(strings.Fields(value.Shorten(heading, longestHeading)), " ")
	if !strings.ContainsAny(heading, "*_`[<&\\") {
		return heading
	}
	source := []byte(heading)
	root := headingParser.Parse(text.NewReader(source))
	return strings.Join(strings.Fields(words(root, source)), " ")
}

func words(node ast.Node, source []byte) string {
	switch node := node.(type) {
	case *ast.AutoLink:
		return string(node.Label(source))
	case *ast.Text:
		if node.IsRaw() {
			return string(node.Value(source))
		}
		return html.UnescapeString(string(util.UnescapePunctuations(node.Value(source))))
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(words(child, source))
	}
	return all.String()
}

var (
	frontMatterPattern = regexp.MustCompile(`\A---[ \t]*\n(?:#.*\n)*[\w-]+:(?s:.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\z)`)
	frontTitlePattern  = regexp.MustCompile(`(?m)^title:(.*)$`)
)

const longestFrontMatter = 16 << 10

// frontMatter returns the YAML block that opens the document, if one does. As
// Markdown it would read as a heading.
func frontMatter(document string) string {
	return frontMatterPattern.FindString(document[:min(len(document), longestFrontMatter)])
}

func frontTitle(front string) string {
	match := frontTitlePattern.FindStringSubmatch(front)
	if match == nil {
		return ""
	}
	return strings.Trim(match[1], " \t\"'")
}
