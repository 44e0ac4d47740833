package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// checkTableShaped looks for a bare update of one thing, beside two more of get, insert and delete.
func (r *Report) checkTableShaped(s *catalog.Service) {
	things := map[string]map[string]*catalog.Tool{}
	for _, t := range s.Tools {
		verb, thing := verbOf(t.Written.Key.RawText())
		if things[thing] == nil {
			things[thing] = map[string]*catalog.Tool{}
		}
		if verb != "" && things[thing][verb] == nil {
			things[thing][verb] = t
		}
	}
	for _, tools := range things {
		update := tools["update"]
		if update == nil || len(tools) < 3 {
			continue
		}
		var names []string
		for _, t := range tools {
			names = append(names, t.Name)
		}
		slices.Sort(names)
		r.warn(update.Written, rule.TableShaped, update.Written.Key, "make each tool one thing that a person asks for, such as change_address or close_account",
			"%s mirror a table, so the model must know your rules to combine them", strings.Join(names, ", "))
	}
}

// verbOf reads get_customer, customers-list and updateCustomerById alike.
func verbOf(key string) (verb, thing string) {
	var rest []string
	for _, word := range meaningOf(key) {
		if verb == "" && verbs[word] != "" {
			verb = verbs[word]
		} else if word != "id" {
			rest = append(rest, stem(word))
		}
	}
	if verb == "list" || verb == "find" {
		verb = "get"
	}
	return verb, strings.Join(rest, " ")
}

var (
	genericName     = regexp.MustCompile(`^((run|exec|execute|raw) (sql|query|statement|command|graphql)|(sql|graphql)( query)?|query (database|db|table))$`)
	genericArgument = regexp.MustCompile(`^((raw )?(sql|graphql)( query| statement| text)?|where clause|table name)$`)
	asksForCode     = regexp.MustCompile(`(?i)^(an? |the |any )?(raw )?(sql|graphql|select) (query|statement|document)\b`)
	anyPath         = regexp.MustCompile(`^/\$\{\s*segments\([^}]*}$`)
)

func (r *Report) checkGeneric(t *catalog.Tool) {
	generic := false
	for _, argument := range t.Written.Keys.Get("args").Entries() {
		if isFreeText(argument.Value) {
			generic = generic || genericName.MatchString(strings.Join(wordsOf(t.Written.Key.RawText()), " ")) ||
				genericArgument.MatchString(strings.Join(wordsOf(argument.Name), " ")) ||
				asksForCode.MatchString(argument.Value.Get("description").RawText())
		}
	}
	for _, step := range t.AllSteps() {
		generic = generic || anyPath.MatchString(step.Written().Get("http").Get("path").RawText())
	}
	if generic {
		r.warn(t.Written, rule.GenericQuery, t.Written.Key, "write a tool for each question that people ask, with its request in the catalog",
			"%s lets the model write the request, so it must guess your schema and can reach all that the credential can", t.Name)
	}
}

func (r *Report) checkUseWhen(t *catalog.Tool) {
	const fix = "say what the user asks for, such as `use_when: The user asks who owes money.`"
	w := t.Written
	switch n := w.Keys.Get("use_when"); {
	case n == nil:
		r.warn(w, rule.UseWhen, w.Key, fix, "%s has no `use_when`, so a model must guess when to choose it", t.Name)
	case len(meaningOf(n.RawText())) == 0:
		r.warn(w, rule.UseWhen, n, fix, "this `use_when` would fit any tool, so it does not help a model to choose")
	case slices.Equal(wordsOf(n.RawText()), wordsOf(w.Keys.Get("does").RawText())):
		r.warn(w, rule.UseWhen, n, fix, "this `use_when` only repeats `does`, so it does not help a model to choose")
	}
}
