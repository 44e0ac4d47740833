package openapi

import (
	"regexp"

	"github.com/postern-mcp/postern/internal/value"
)

// startsWith matches the ways in which a description names the first page or item.
func startsWith(number string) *regexp.Regexp {
	n := "[`'\"(]?(?:" + number + `)\b`
	return regexp.MustCompile(`(?i)\b` + n + `[ -]?(?:based|indexed|index|origin|relative)|` +
		`\b(?:start|begin|count|number|index)\w* (?:at|from|with) (?:page |index |number )?` + n + `|` +
		`\b(?:first|initial)\b[\w ]{0,30}?(?: is| has| being| =|:)(?: (?:page|number|index|offset|at|of|an?|the))* ` + n + `|` +
		n + "[`'\")]?" + `(?: is| for| being| means| returns| gives| =) (?:the )?first|` + n + ` ?\.\. ?n\b`)
}

var (
	firstInWords   = []*regexp.Regexp{startsWith("0|zero"), startsWith("1|one")}
	defaultInWords = regexp.MustCompile("(?i)\\bdefault(?:s| value)?(?: to| is|:| =)? `?([01])\\b")
)

// first returns the number, 0 or 1, of a parameter's first page or item. Words
// count most, since a generator may give any integer the default 0.
func (r *request) first(p parameter, usual int64) int64 {
	schema := r.doc.outline(p.schema)
	words := p.description + " " + text(schema.keys, "description")
	declared, isDeclared := declaredStart(schema.keys)
	if zero, one := firstInWords[0].MatchString(words), firstInWords[1].MatchString(words); zero != one {
		start := int64(0)
		if one {
			start = 1
		}
		if isDeclared && declared != start {
			r.draft.Notef("`%s` seems to start at %d by its description, and at %d by its schema; it is taken to start at %[2]d, so check the first two pages", p.name, start, declared)
		}
		return start
	}
	if isDeclared {
		return declared
	}
	if stated := defaultInWords.FindStringSubmatch(words); stated != nil {
		return int64(stated[1][0] - '0')
	}
	r.draft.Notef("the document does not say where `%s` starts, so it is taken to start at %d; check that the first item is shown", p.name, usual)
	return usual
}

func declaredStart(schema value.Object) (int64, bool) {
	for _, key := range []string{"default", "minimum", "exclusiveMinimum"} {
		start, given := integer(schema, key)
		if key == "exclusiveMinimum" || (key == "minimum" && isTrue(schema, "exclusiveMinimum")) {
			start++
		}
		if given && (start == 0 || start == 1) {
			return start, true
		}
	}
	return 0, false
}
