package markdown

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const longestSlug = 48

// Slug returns the words of a text in lower case, joined by hyphens.
func Slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) && r != '_'
	})
	slug := strings.Join(words, "-")
	if len(slug) <= longestSlug {
		return slug
	}
	end := longestSlug
	for !utf8.RuneStart(slug[end]) {
		end--
	}
	return strings.TrimSuffix(slug[:end], "-")
}

// namer gives each section of a document an id of its own.
type namer struct{ uses map[string]int }

func newNamer() *namer { return &namer{uses: map[string]int{}} }

// name tells a repeated title apart by its parent before it resorts to a
// number, which would shift whenever a namesake is added above it.
func (n *namer) name(title, parent string) string {
	base := cmp.Or(Slug(title), "section")
	if n.uses[base] > 0 && parent != "" {
		base = Slug(parent + " " + base)
	}
	id := base
	for n.uses[id] > 0 {
		n.uses[base]++
		id = base + "-" + strconv.Itoa(n.uses[base])
	}
	n.uses[id] = 1
	return id
}
