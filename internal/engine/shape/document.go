package shape

import (
	"context"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/text/markdown"
	"github.com/postern-mcp/postern/internal/text/suggest"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	longestTitle   = 200
	longestSummary = 600
	mostNamed      = 8
)

// document gives the outline, or the one section that the call names.
func (s shaper) document(ctx context.Context, source value.Value) (value.Object, error) {
	text, err := s.textOf(source)
	if err != nil {
		return nil, err
	}
	text = textfile.Decode(text)
	document, err := markdown.Parse(text)
	if err != nil {
		return nil, tool.Errorf(tool.TooLarge, "The document is over the limit of %d lines. Choose a smaller one, or tell the user.", markdown.MaxLines).Because(err)
	}
	if s.page.section == "" {
		return s.outline(text, document)
	}
	section, found := document.Find(s.page.section)
	if !found {
		return nil, unknownSection(s.page.section, document)
	}
	return s.section(ctx, text[section.Start:section.End], section)
}

func (s shaper) section(ctx context.Context, text string, section markdown.Section) (value.Object, error) {
	start := s.page.offset
	if !s.page.continues(text, start) {
		return nil, changed()
	}
	advice := s.advice(ctx)
	return s.fitText(text[start:], func(shown string) value.Object {
		result := value.Object{
			{Name: "section", Value: value.String(section.ID)},
			{Name: "title", Value: s.title(section.Title)},
			{Name: "bytes", Value: value.Int(len(text))},
			{Name: "text", Value: value.String(shown)},
		}
		return append(result, s.continuation(text, start+len(shown), advice)...)
	}), nil
}

func (s shaper) outline(text string, document *markdown.Document) (value.Object, error) {
	summary := clipped(document.Summary, min(longestSummary, s.room/8))
	sections := document.Sections
	if len(sections) > 0 && sections[0].Summarized && value.Text(summary) == document.Summary {
		sections = sections[1:]
	}
	start := s.page.offset
	if start > 0 && (start >= len(sections) || !s.page.continues(text, sections[start].Start)) {
		return nil, changed()
	}
	entries := s.entries(sections[start:])
	for shown := len(entries); ; shown-- {
		result := value.Object{{Name: "title", Value: s.title(document.Title)}}
		if start == 0 {
			result = result.With("summary", summary)
		}
		result = result.With("sections", entries[:shown])
		result = append(result, s.outlineEnd(text, sections, start+shown)...)
		if value.Size(result) <= s.room {
			return result, nil
		}
		if shown <= 1 {
			return Fit(result, s.room, ""), nil
		}
	}
}

// entries describes the first sections, until they alone would fill the room.
func (s shaper) entries(sections []markdown.Section) value.List {
	entries, size := value.List{}, 0
	for _, section := range sections {
		entry := value.Object{
			{Name: "id", Value: value.String(section.ID)},
			{Name: "title", Value: s.title(section.Title)},
			{Name: "bytes", Value: value.Int(section.End - section.Start)},
		}
		if section.Level > 1 {
			entry = entry.With("level", value.Int(section.Level))
		}
		entries = append(entries, entry)
		if size += value.Size(entry) + len(","); size > s.room {
			break
		}
	}
	return entries
}

// outlineEnd is the fields that say what to do once sections[:end] were shown.
func (s shaper) outlineEnd(text string, sections []markdown.Section, end int) value.Object {
	var fields value.Object
	hint := "To read one, repeat the call with section set to its id."
	switch {
	case strings.TrimSpace(text) == "":
		hint = "The document is empty."
	case len(sections) == 0:
		hint = "The document holds nothing more."
	case end < len(sections):
		fields = value.Object{
			{Name: "total", Value: value.Int(len(sections))},
			{Name: "next_cursor", Value: s.page.cursorAt(end, text[:sections[end].Start])},
		}
		hint = "To read one, set section to its id. For more of them, set cursor to next_cursor."
	}
	return fields.With("hint", value.String(hint))
}

func (s shaper) title(title string) value.Value { return clipped(title, min(longestTitle, s.room/10)) }

// clipped returns text within room bytes of JSON, or null if it is empty.
func clipped(text string, room int) value.Value {
	if text == "" {
		return nil
	}
	short, _ := value.Clip(value.String(text), room)
	return short
}

func unknownSection(asked string, document *markdown.Document) error {
	ids := make([]string, len(document.Sections))
	for i, section := range document.Sections {
		ids[i] = section.ID
	}
	slug := markdown.Slug(asked)
	nearest, found := suggest.Nearest(slug, ids)
	overlaps := func(id string) bool { return slug != "" && (strings.Contains(id, slug) || strings.Contains(slug, id)) }
	if at := slices.IndexFunc(ids, overlaps); !found && at >= 0 {
		nearest, found = ids[at], true
	}
	advice := "It has none."
	if found {
		advice = "The nearest is " + nearest + "."
	} else if len(ids) > 0 {
		advice = "It begins with these: " + strings.Join(ids[:min(len(ids), mostNamed)], ", ") + "."
	}
	return tool.Errorf(tool.NotFound, "The document has no section %q. %s Leave section out to see the outline.", value.Shorten(asked, longestTitle), advice)
}
