package lint

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

type set map[string]bool

func setOf(list string) set {
	s := set{}
	for word := range strings.FieldsSeq(list) {
		s[word] = true
	}
	return s
}

func (s set) hasAny(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return s[word] })
}

// wordsOf splits prose, snake_case and camelCase into words in lower case.
func wordsOf(text string) []string {
	var spaced strings.Builder
	var before rune
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(before) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		before = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
}

// stem makes one word of a singular and its plural. It need not be a real one.
func stem(word string) string {
	if root, ok := strings.CutSuffix(word, "ies"); ok {
		return root + "y"
	}
	if len(word) > 3 {
		return strings.TrimRight(word, "es")
	}
	return word
}

// fillers say nothing of what a tool is for.
var fillers = setOf(`a an the this that these it its s is are be been has have do does to of for in on at by with from about and or
	if when whenever what which who any some all one as so you your they their user users model agent assistant tool function
	use used using call called ask asks asked want wants wanted need needs needed necessary appropriate required requested relevant
	useful applicable always anytime time anything something data info information should can may todo tbd fixme n`)

// meaningOf returns the words that set a text apart.
func meaningOf(text string) []string {
	return slices.DeleteFunc(wordsOf(text), func(word string) bool { return fillers[word] })
}

// verbs are those that say what happens to a row, and not what a person wants.
var verbs = map[string]string{
	"get": "get", "read": "get", "fetch": "get", "retrieve": "get", "select": "get", "show": "get",
	"list": "list", "find": "find", "search": "find", "look": "find", "lookup": "find",
	"create": "insert", "insert": "insert", "add": "insert", "post": "insert",
	"update": "update", "edit": "update", "modify": "update", "patch": "update", "put": "update", "upsert": "update",
	"delete": "delete", "remove": "delete", "destroy": "delete",
}

var expression = regexp.MustCompile(`\$\{[^}]*}`)
