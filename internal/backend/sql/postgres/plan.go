package postgres

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// planTree is what EXPLAIN (VERBOSE, FORMAT JSON) tells of a statement.
type planTree struct {
	// changes holds the actions on each table, by its schema and name.
	changes              map[[2]string][]string
	sequences, functions []string
	writes               string
}

var (
	// An identity column's nextval has no cast, and takes no privilege.
	drawnSequence  = regexp.MustCompile(`\b(?:nextval|setval)\('((?:[^']|'')+)'::regclass`)
	calledFunction = regexp.MustCompile(`(?:"([^"]+)"|([\w$]+))\(`)
)

func readPlan(explained []byte) (*planTree, error) {
	var tree any
	if err := json.Unmarshal(explained, &tree); err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	p := &planTree{changes: map[[2]string][]string{}}
	p.walk(tree)
	return p, nil
}

func (p *planTree) walk(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			p.walk(item)
		}
	case map[string]any:
		for _, field := range tree {
			p.walk(field)
		}
		p.node(func(key string) string {
			text, _ := tree[key].(string)
			return text
		})
	case string:
		p.expression(tree)
	}
}

func (p *planTree) node(field func(key string) string) {
	switch field("Node Type") {
	case "LockRows":
		p.writes = "it locks rows"
	case "ModifyTable":
		p.writes = "it changes " + field("Relation Name")
		actions := []string{strings.ToUpper(field("Operation"))}
		switch {
		case field("Operation") == "Merge":
			actions = []string{"INSERT", "UPDATE", "DELETE"}
		case field("Conflict Resolution") == "UPDATE":
			actions = append(actions, "UPDATE")
		}
		table := [2]string{field("Schema"), field("Relation Name")}
		p.changes[table] = append(p.changes[table], actions...)
	}
}

func (p *planTree) expression(text string) {
	for _, match := range drawnSequence.FindAllStringSubmatch(text, -1) {
		p.sequences = append(p.sequences, strings.ReplaceAll(match[1], "''", "'"))
		p.writes = "it moves a sequence"
	}
	for _, match := range calledFunction.FindAllStringSubmatch(text, -1) {
		p.functions = append(p.functions, match[1]+match[2])
	}
}
