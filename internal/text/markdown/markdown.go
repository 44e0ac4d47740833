// Package markdown divides a Markdown document into sections with stable ids.
package markdown

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxLines bounds a document, since parsing takes memory for each line.
const MaxLines = 200_000

// ErrTooLong is the error for a document of more than MaxLines.
var ErrTooLong = fmt.Errorf("the document has more than %d lines", MaxLines)

// Document is the outline of a text.
type Document struct {
	Title string
	// Summary is the first paragraph, on one line.
	Summary string
	// Sections are in the text's order. Those of level 1 cover all of it that
	// is not blank.
	Sections []Section
}

// Section is a heading and all that lies under it, its subsections included.
// What comes before the first heading, the title aside, is a section too.
type Section struct {
	ID, Title string
	// Level is 1, or one more than that of the section that holds this one.
	Level int
	// Start and End are offsets in the text.
	Start, End int
	// Summarized is set if the section holds no more than the title and the summary.
	Summarized bool
}

// Parse outlines a text whose lines end in \n.
func Parse(text string) (*Document, error) {
	if strings.Count(text, "\n") > MaxLines {
		return nil, ErrTooLong
	}
	front := frontMatter(text)
	all := topBlocks(text, len(front))
	d := &Document{Title: frontTitle(front)}
	if at := slices.IndexFunc(all, block.isProse); at >= 0 {
		d.Summary = strings.Join(strings.Fields(all[at].text), " ")
	}
	if at := titleAt(all); at >= 0 {
		d.Title = cmp.Or(plain(all[at].text), d.Title)
		all = slices.Delete(all, at, at+1)
	}

	lead, end := all, len(text)
	if at := slices.IndexFunc(all, block.isHeading); at >= 0 {
		lead, end = all[:at], all[at].start
	}
	ids := newNamer()
	d.Sections = sections(all[len(lead):], len(text), ids)
	if strings.TrimSpace(text[:end]) != "" {
		summarized := front == "" && (len(lead) == 0 || (len(lead) == 1 && lead[0].isProse()))
		// It is named last, so that adding it changes no heading's id.
		intro := Section{ID: ids.name("intro", ""), Title: "Introduction", Level: 1, End: end, Summarized: summarized}
		d.Sections = slices.Insert(d.Sections, 0, intro)
	}
	return d, nil
}

// titleAt finds the first heading, if it is the only one of the first rank.
func titleAt(all []block) int {
	isFirstRank := func(b block) bool { return b.rank == 1 }
	at := slices.IndexFunc(all, block.isHeading)
	if at < 0 || !isFirstRank(all[at]) || slices.ContainsFunc(all[at+1:], isFirstRank) {
		return -1
	}
	return at
}

func sections(all []block, end int, ids *namer) []Section {
	type opened struct{ index, rank int }
	var found []Section
	var open []opened
	for _, b := range all {
		if !b.isHeading() {
			continue
		}
		for len(open) > 0 && open[len(open)-1].rank >= b.rank {
			found[open[len(open)-1].index].End = b.start
			open = open[:len(open)-1]
		}
		var parent string
		if len(open) > 0 {
			parent = found[open[len(open)-1].index].ID
		}
		title := plain(b.text)
		open = append(open, opened{len(found), b.rank})
		found = append(found, Section{ID: ids.name(title, parent), Title: title, Level: len(open), Start: b.start, End: end})
	}
	return found
}

// Find returns the section with that id. A heading's own words do too, as does
// a link's #fragment.
func (d *Document) Find(id string) (Section, bool) {
	for _, id := range []string{id, Slug(id)} {
		if at := slices.IndexFunc(d.Sections, func(s Section) bool { return s.ID == id }); at >= 0 {
			return d.Sections[at], true
		}
	}
	return Section{}, false
}
