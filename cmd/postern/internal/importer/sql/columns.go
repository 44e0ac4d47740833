package sql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	longestText = 500
	// shownBytes is the most binary data that a result shows.
	shownBytes = 32
)

var (
	wordStarts = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	notWord    = regexp.MustCompile(`[^A-Za-z0-9]+`)

	secretWords = `(pass(word|wd|phrase|code)s?|\b(pwd?|pass|secrets?|tokens?|salt|t?otp|credentials?|cvv|cvc|ssn|pin)|` +
		`(api|private|access|secret|signing|encryption|session) ?(keys?|token)|(recovery|backup) codes?)`
	hasSecret  = regexp.MustCompile(secretWords + `(\b|hash|salt)`)
	endsSecret = regexp.MustCompile(`\b(pin|t?otp|cvv|cvc|ssn|passcode|password|secret)$`)
)

// wordsOf turns passwordHash and PASSWORD_HASH into "password hash".
func wordsOf(name string) string {
	return strings.ToLower(strings.TrimSpace(notWord.ReplaceAllString(wordStarts.ReplaceAllString(name, "$1$3 $2$4"), " ")))
}

func endsIn(name string, words ...string) bool {
	all := wordsOf(name)
	return slices.Contains(words, all[strings.LastIndex(all, " ")+1:])
}

// looksSecret goes by names. It passes what only tells of a secret, such as password_changed_at or token_count.
func (o *object) looksSecret(c *column) bool {
	switch {
	case c.choices != nil || c.family == boolean || c.family == date || c.family == instant || endsIn(c.name, "id", "at"):
		return false
	case c.family == integer || c.family == number:
		return endsSecret.MatchString(wordsOf(c.name))
	default:
		return hasSecret.MatchString(wordsOf(c.name)) ||
			endsIn(c.name, "key", "value", "hash", "digest", "code") && hasSecret.MatchString(wordsOf(o.name))
	}
}

// shown returns the columns of an object's result that a model may see, and a note on each other.
func (s *schema) shown(o *object) (kept []*column, notes []string) {
	for _, c := range o.columns {
		isShort := c.size > 0 && c.size <= shownBytes
		why := ""
		switch flaw := s.flaw(c.name); {
		case c.mode != out && c.mode != inOut:
			continue
		case c.hidden:
			why = "this login may not read it"
		case flaw != "":
			why = "its name " + flaw
		case o.looksSecret(c):
			why = "it looks like a secret"
		case c.family == bulky || c.family == binary && !isShort && !o.isKey(c):
			why = "it may hold much binary data"
		default:
			kept = append(kept, c)
			continue
		}
		notes = append(notes, c.name+" is left out: "+why)
	}
	return kept, notes
}

// draft is a tool in the making.
type draft struct {
	*importer.Draft
	*schema
}

func (d draft) note(notes []string) {
	for _, note := range notes {
		d.Notef("%s", note)
	}
}

// argument declares one, and returns its parameter, such as :id. That is empty if the tool has too many.
func (d draft) argument(name string, t dataType, required bool, description string) string {
	return d.declare(importer.Param{Name: name, Required: required, Description: description}, t, t.jsonSchema())
}

func (d draft) declare(p importer.Param, t dataType, schema value.Object) string {
	if !importer.IsSelectable(p.Name) { // An argument's name may have a dash, and a parameter's may not.
		if p.Name = strings.Trim(notWord.ReplaceAllString(p.Name, "_"), "_"); !importer.IsSelectable(p.Name) {
			p.Name = strings.TrimSuffix("value_"+p.Name, "_")
		}
	}
	if t.garbled {
		d.Notef("%s has no `enum`, since the database may have garbled its labels; write one", p.Name)
	}
	if t.family == other || t.family == bulky {
		p.Description = described(p.Description, "Write it as the database does a value of "+t.declared+".")
	}
	p.In, p.Schema = "column", schema
	if a, ok := d.Add(p); ok {
		return ":" + a.Name
	}
	return ""
}

func (d draft) setSQL(clauses ...string) {
	d.Keys = d.Keys.With("sql", value.String(strings.Join(slices.DeleteFunc(clauses, func(c string) bool { return c == "" }), " ")))
}

func (d draft) setKind(kind string) {
	d.Keys = d.Keys.With("returns", value.Object{{Name: "kind", Value: value.String(kind)}})
}

func namesOf(columns []*column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}
