// Package said finds a service's own words in the body of an error.
package said

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// mostMessages is more than any reader is shown.
const mostMessages = 20

// The names, in lower case and without punctuation, of an error's members.
var (
	messageNames = strings.Fields("message messages msg detail details title description reason " +
		"error errors errormessage errormessages errormsg errordescription errorsummary")
	// placeNames say which value a message is about.
	placeNames = strings.Fields("field param parameter property loc pointer")

	punctuation = strings.NewReplacer("_", "", "-", "")
)

func folded(name string) string { return punctuation.Replace(strings.ToLower(name)) }

// Reads reports whether In looks into a member of this name.
func Reads(name string) bool { return slices.Contains(messageNames, folded(name)) }

// In joins an error's messages, and leaves its traces and data. Whoever shows them bounds them.
func In(body value.Value) string {
	var found messages
	found.read(body, "")
	return strings.Join(found, "; ")
}

type messages []string

func (m *messages) read(v value.Value, place string) {
	switch v := v.(type) {
	case value.String:
		// Even its spaces stay, or a sensitive value in it would no longer be found and masked.
		text := string(v)
		if strings.TrimSpace(text) != "" && len(*m) < mostMessages && !slices.Contains(*m, place+text) {
			*m = append(*m, place+text)
		}
	case value.List:
		for _, item := range v[:min(len(v), mostMessages)] {
			m.read(item, place)
		}
	case value.Object:
		m.readMembers(v, place)
	}
}

func (m *messages) readMembers(members value.Object, place string) {
	for _, member := range members {
		if slices.Contains(placeNames, folded(member.Name)) && member.Value != nil {
			place = value.Text(member.Value) + ": "
		}
	}
	before := len(*m)
	for _, member := range members {
		if !Reads(member.Name) {
			continue
		}
		told := len(*m)
		m.read(member.Value, place)
		if byField, isMap := member.Value.(value.Object); isMap && len(*m) == told && folded(member.Name) == "errors" {
			for _, field := range byField {
				m.read(field.Value, field.Name+": ")
			}
		}
	}
	if len(*m) == before && place != "" {
		m.read(members.Get("code"), place)
	}
}
