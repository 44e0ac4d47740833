package confirm

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// longestQuestion is in bytes. A longer one is never cut, since the rest could be what matters.
const longestQuestion = 16 << 10

// question returns what the user reads, if it fits. why says how the call stands.
func question(t *catalog.Tool, cmd operation.Command, why string) (_ string, fits bool) {
	var q lines
	fmt.Fprintf(&q, "Run %s? %s\n\n%s\n", t.Name, t.Does, why)
	if cmd.RepeatOf != "" {
		q.WriteString("This was done before, and would now be done once more.\n")
	}
	q.section("Arguments", cmd.Arguments)
	q.section("Preview", cmd.Preview)
	return strings.TrimSuffix(q.String(), "\n"), q.Len() <= longestQuestion
}

// lines gives each value a line of its own, which no text within a value can leave.
type lines struct{ strings.Builder }

func (l *lines) section(title string, fields value.Object) {
	if len(fields) > 0 {
		l.WriteString("\n" + title + ":\n")
	}
	for _, field := range fields {
		l.add(shownName(field.Name), field.Value)
	}
}

func (l *lines) add(path string, v value.Value) {
	if l.Len() > longestQuestion {
		return
	}
	object, _ := v.(value.Object)
	list, _ := v.(value.List)
	for _, field := range object {
		l.add(path+"."+shownName(field.Name), field.Value)
	}
	for i, item := range list {
		l.add(fmt.Sprintf("%s[%d]", path, i), item)
	}
	if text, isText := v.(value.String); isText {
		fmt.Fprintf(l, "- %s: %s\n", path, legible.Quote(string(text)))
	} else if len(object)+len(list) == 0 {
		fmt.Fprintf(l, "- %s: %s\n", path, value.JSON(v))
	}
}

var plainName = regexp.MustCompile(`^[A-Za-z]\w*$`)

// shownName quotes an odd name, which a model or a backend may have chosen.
func shownName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return legible.Quote(name)
}
