package pages

import (
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
)

// markup is HTML for what a caller, a backend or a provider wrote. A page may hold
// tens of thousands of values, and a template is many times slower at each.
type markup struct{ strings.Builder }

func textHTML(text string) template.HTML {
	var m markup
	m.text(text)
	return template.HTML(m.String())
}

func valueHTML(v value.Value) template.HTML {
	var m markup
	m.value(v)
	return template.HTML(m.String())
}

// jsonHTML reads a part of a record, which passed the limits of its day. What cannot be read shows as its text.
func jsonHTML(text []byte) template.HTML {
	v, err := value.Parse(text, value.Limits{Nesting: 256, NumberLength: math.MaxInt32, Exponent: math.MaxInt16})
	if err != nil {
		v = value.String(text)
	}
	return valueHTML(v)
}

// between is the only way in for a text that is not a constant of this file.
func (m *markup) between(before, text, after string) {
	m.WriteString(before)
	m.WriteString(template.HTMLEscapeString(text))
	m.WriteString(after)
}

func (m *markup) text(text string) {
	m.WriteString(`<span class="text" translate="no">`)
	for _, run := range legible.Runs(text) {
		switch run.Kind {
		case "hidden":
			m.between("<mark>", run.Text, "</mark>")
		case "break":
			m.WriteString(`<span class="break">↵</span><br>`)
		case "rtl":
			m.between("<bdi>", run.Text, "</bdi>")
		default:
			m.between("", run.Text, "")
		}
	}
	m.WriteString("</span>")
}

func (m *markup) word(word string) { m.between(`<span class="word">`, word, "</span>") }

func (m *markup) value(v value.Value) {
	switch v := v.(type) {
	case value.Object:
		m.fields(v)
	case value.List:
		m.items(v)
	case value.String:
		if v == "" {
			m.word("empty text")
			return
		}
		if m.text(string(v)); jsontext.Value(v).IsValid(value.Lenient) { // It would pass for a value of another type.
			m.WriteString(" ")
			m.word("text")
		}
	case value.Number:
		m.between(`<span class="number">`, string(v), "</span>")
	default:
		m.word(string(value.JSON(v)))
	}
}

func (m *markup) fields(object value.Object) {
	if len(object) == 0 {
		m.word("no fields")
		return
	}
	m.WriteString(`<dl class="fields">`)
	for _, field := range object {
		fields, _ := field.Value.(value.Object)
		if items, _ := field.Value.(value.List); len(fields)+len(items) > 0 {
			m.WriteString(`<div class="nested"><dt>`)
		} else {
			m.WriteString("<div><dt>")
		}
		m.text(field.Name)
		m.WriteString("</dt><dd>")
		m.value(field.Value)
		m.WriteString("</dd></div>")
	}
	m.WriteString("</dl>")
}

func (m *markup) items(list value.List) {
	if len(list) == 0 {
		m.word("no items")
		return
	}
	m.WriteString(`<ol class="items">`)
	for _, item := range list {
		m.WriteString("<li><div>")
		m.value(item)
		m.WriteString("</div></li>")
	}
	m.WriteString("</ol>")
}

// hides reports whether any character in the value has to be made visible.
func hides(v value.Value) bool {
	switch v := v.(type) {
	case value.Object:
		return slices.ContainsFunc(v, func(field value.Field) bool { return legible.Hides(field.Name) || hides(field.Value) })
	case value.List:
		return slices.ContainsFunc(v, hides)
	case value.String:
		return legible.Hides(string(v))
	default:
		return false
	}
}
