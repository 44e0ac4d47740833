package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/suggest"
)

// mostSuggested bounds the names among which a misspelled one is sought.
const mostSuggested = 64

// names is what a word in a catalog's prose may stand for.
type names struct {
	tools set
	// others are prompts, resources, arguments, fields, choices and columns.
	others set
	// byKey gives a tool's full name by its key, and inService the full names by the service's.
	byKey     map[string]string
	inService map[string][]string
}

var (
	identifier = regexp.MustCompile(`[A-Za-z0-9_-]+\*?`)
	// pointers are the words that come before a tool's name.
	pointers = setOf("use using call calling try run see from with via by")
)

func namesIn(c *catalog.Catalog) *names {
	n := &names{tools: set{catalog.GetOperation: true, catalog.Withdraw: true}, others: set{}, byKey: map[string]string{}, inService: map[string][]string{}}
	for _, p := range c.Prompts() {
		n.others[p.Name] = true
	}
	for _, resource := range c.Resources() {
		n.others[resource.Name] = true
	}
	for _, s := range c.Services {
		for _, t := range s.Tools {
			n.tools[t.Name], n.byKey[t.Written.Key.RawText()] = true, t.Name
			n.inService[s.Name] = append(n.inService[s.Name], t.Name)
			n.addData(t)
		}
	}
	return n
}

func (n *names) addData(t *catalog.Tool) {
	for _, key := range []string{"args", "returns"} {
		for part := range t.Written.Keys.Get(key).All() {
			n.others[part.RawText()] = true
		}
	}
	for _, step := range t.AllSteps() {
		for _, word := range identifier.FindAllString(step.Written().Get("sql").RawText(), -1) {
			n.others[word] = true
		}
	}
}

func serviceProse(s *catalog.Service) []*yamldoc.Node {
	keys := s.Written.Keys
	prose := []*yamldoc.Node{keys.Get("description")}
	for _, view := range slices.Concat(keys.Get("resources").Entries(), keys.Get("prompts").Entries()) {
		prose = append(prose, view.Value.Get("description"), view.Value.Get("text"))
	}
	return prose
}

func toolProse(t *catalog.Tool) []*yamldoc.Node {
	keys := t.Written.Keys
	prose := append(messagesOf(t), keys.Get("does"), keys.Get("use_when"), keys.Get("not_for"), keys.Get("returns").Get("more"))
	for part := range keys.Get("args").All() {
		if description := part.Get("description"); description != nil {
			prose = append(prose, description)
		}
	}
	return prose
}

func (r *Report) checkMentions(of *catalog.Written, prose []*yamldoc.Node, known *names) {
	for _, n := range prose {
		if !strings.Contains(n.RawText(), "_") {
			continue
		}
		text := expression.ReplaceAllStringFunc(n.RawText(), func(e string) string { return strings.Repeat(" ", len(e)) })
		before, seen := "", set{}
		for _, at := range identifier.FindAllStringIndex(text, -1) {
			// A name may stand in Markdown's emphasis, or before a dash.
			written := text[at[0]:at[1]]
			word := strings.Trim(written, "_-*")
			if !seen[word] && !known.tools[written] && !strings.HasSuffix(written, "_*") && known.isMissingTool(word, pointers[strings.ToLower(before)]) {
				seen[word] = true
				r.warn(of, rule.UnknownTool, n.At(at[0]), known.instead(word), "no tool is named %s, so a model that follows this text is stuck", word)
			}
			before = word
		}
	}
}

// isMissingTool tells billing_get_invoce from billing_address.
func (n *names) isMissingTool(word string, pointedAt bool) bool {
	if !strings.Contains(word, "_") || n.tools[word] || n.others[word] {
		return false
	}
	service, key := n.split(word)
	verb, _, _ := strings.Cut(key, "_")
	if service != "" {
		_, misspelled := n.nearest(word)
		return pointedAt || misspelled || verbs[verb] != ""
	}
	// The service's name may be the part that is left out, or wrong.
	_, rest, _ := strings.Cut(word, "_")
	return n.byKey[word] != "" || (strings.Contains(rest, "_") && n.byKey[rest] != "") || (pointedAt && verbs[verb] != "")
}

// split returns no service for a word that starts with none.
func (n *names) split(word string) (service, key string) {
	for at := strings.LastIndexByte(word, '_'); at > 0; at = strings.LastIndexByte(word[:at], '_') {
		if n.inService[word[:at]] != nil {
			return word[:at], word[at+1:]
		}
	}
	return "", word
}

func (n *names) nearest(word string) (string, bool) {
	service, key := n.split(word)
	var keys []string
	for _, name := range n.inService[service][:min(mostSuggested, len(n.inService[service]))] {
		if own, prefixed := strings.CutPrefix(name, service+"_"); prefixed {
			keys = append(keys, own)
		}
	}
	nearest, found := suggest.Nearest(key, keys)
	return service + "_" + nearest, found
}

func (n *names) instead(word string) string {
	_, rest, _ := strings.Cut(word, "_")
	if nearest, found := n.nearest(word); found {
		return "did you mean " + nearest + "?"
	}
	for _, key := range []string{word, rest} {
		if name := n.byKey[key]; name != "" {
			return "did you mean " + name + "?"
		}
	}
	return "name a tool that exists, with its service's prefix"
}
