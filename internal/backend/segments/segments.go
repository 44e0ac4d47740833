// Package segments builds the path of a URL or a file from a template, so that
// no value can leave the place that the catalog's author gave it.
package segments

import (
	"context"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Build returns the path. A value stays inside one segment, unless it is
// written as segments(…), and never climbs. escape makes a value safe inside a
// segment; where it is nil, a value that would need it is refused, as is one that
// names a dot file. An argument that cannot be used gives invalid_arguments.
func Build(ctx context.Context, t *expr.Template, vars value.Object, escape func(string) string) (string, error) {
	var path strings.Builder
	var values []placed
	for _, part := range t.Parts() {
		if part.Expr == nil {
			path.WriteString(part.Text)
			continue
		}
		v, err := part.Expr.Optional(ctx, vars)
		if err != nil {
			return "", err
		}
		text, fault := spell(v, part.Segments, escape)
		if fault != "" {
			return "", refuse(part, fault)
		}
		values = append(values, placed{part, path.Len(), path.Len() + len(text)})
		path.WriteString(text)
	}
	// A harmless value can still make ".." with the text beside it.
	for _, v := range values {
		if climbs(v.surroundings(path.String())) {
			return "", refuse(v.part, dotsFault)
		}
		if escape == nil && strings.Contains(("/" + path.String())[v.start:v.end+1], "/.") {
			return "", refuse(v.part, `must not name a hidden file or folder, which starts with "."`)
		}
	}
	return path.String(), nil
}

// placed is where a value stands in the path.
type placed struct {
	part       expr.Part
	start, end int
}

// surroundings returns the whole segments that the value is part of.
func (p placed) surroundings(path string) string {
	after, _, _ := strings.Cut(path[p.end:], "/")
	return path[strings.LastIndexByte(path[:p.start], '/')+1:p.end] + after
}

const dotsFault = `must not be "." or "..", or hold one between slashes`

// spell returns a value as it stands in a path, or else what is wrong with it.
func spell(v value.Value, spans bool, escape func(string) string) (text, fault string) {
	switch v.(type) {
	case value.List, value.Object, value.Bytes:
		return "", "must be a text or a number"
	}
	switch text = value.Text(v); {
	case text == "":
		return "", "is needed, and must not be empty"
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", "must not hold a line break or another control character"
	case climbs(text):
		return "", dotsFault
	case escape == nil && strings.Contains(text, `\`):
		return "", `must not hold a "\"`
	case spans:
		return spellSegments(text, escape)
	case escape != nil:
		return escape(text), ""
	case strings.Contains(text, "/"):
		return "", `must be one name, with no "/"`
	default:
		return text, ""
	}
}

func spellSegments(path string, escape func(string) string) (text, fault string) {
	names := strings.Split(path, "/")
	for i, name := range names {
		if name == "" {
			return "", `must be a relative path such as a/b, with no "/" at either end and no "//"`
		}
		if escape != nil {
			names[i] = escape(name)
		}
	}
	return strings.Join(names, "/"), ""
}

// climbs reports whether any reader could find a dot segment in text. Escaping
// is not enough: some servers decode %2F before they resolve a path, take "\"
// for "/", or drop what follows a ";".
func climbs(text string) bool {
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}

// refuse names the argument behind the value, and never quotes the value,
// which may be sensitive or come from another step.
func refuse(part expr.Part, fault string) error {
	for _, path := range part.Expr.Uses() {
		if len(path) > 1 && path[0] == "args" {
			return tool.Errorf(tool.InvalidArguments, "%s %s. Correct it and call again.", path[1:], fault)
		}
	}
	return tool.Errorf(tool.Rejected, "A value that this tool looks up for its path %s. Tell the user.", fault)
}
