package pages

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/chain"
)

// storyView is all that was done for one customer, or refused.
type storyView struct {
	About       chain.About
	OldestFirst bool
	Records     []chapter
	// First and Next are links, or empty.
	First, Next string
}

// chapter is a record of a story. It does not repeat the arguments or the preview of another on its page.
type chapter struct {
	entry
	ShowsArguments, ShowsPreview bool
}

func (p *Pages) showStory(v *visit) error {
	query := v.r.URL.Query()
	about, err := p.aboutOf(query.Get("about"))
	if err != nil || about == (chain.About{}) {
		return badAbout()
	}
	filter := chain.Filter{About: about, OldestFirst: query.Get("order") != "newest", Limit: recordsPerPage + 1}
	past, err := seqOf(query, "past")
	if err != nil {
		return err
	}
	start := url.Values{"about": {about.String()}}
	if filter.OldestFirst {
		filter.AfterSeq = past
	} else {
		filter.BeforeSeq, start["order"] = past, []string{"newest"}
	}
	entries, err := p.search(v.r.Context(), filter)
	if err != nil {
		return err
	}
	view, link := storyView{About: about, OldestFirst: filter.OldestFirst}, p.link("/story?")+start.Encode()
	if past > 0 {
		view.First = link
	}
	if len(entries) > recordsPerPage {
		entries = entries[:recordsPerPage]
		view.Next = link + "&past=" + strconv.FormatInt(entries[recordsPerPage-1].Seq, 10)
	}
	for _, e := range entries {
		shows := func(part chain.Part) bool {
			ref, has := e.Parts[part]
			return has && !slices.ContainsFunc(entries, func(other entry) bool { return other.Seq < e.Seq && other.Parts[part] == ref })
		}
		view.Records = append(view.Records, chapter{e, shows(chain.ArgumentsPart), shows(chain.PreviewPart)})
	}
	return p.render(v, http.StatusOK, "story", frame{Title: "A customer's story", Tab: "audit", Content: view})
}

// aboutOf reads NAME=VALUE, or a value alone if the catalog has only one name. Spaces count, as they do in the value.
func (p *Pages) aboutOf(text string) (chain.About, error) {
	about, err := chain.ParseAbout(text)
	switch names := p.aboutNames(); {
	case err == nil || text == "":
		return about, nil
	case len(names) == 1:
		return chain.About{Name: names[0], Value: text}, nil
	default:
		return about, badAbout()
	}
}

func (p *Pages) aboutNames() (names []string) {
	for _, t := range p.queue.Tools {
		for _, entry := range t.About {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func badAbout() error { return badFilter("Write the customer as a name and a value: customer=42.") }
