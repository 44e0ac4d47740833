package pages

import (
	"net/http"
	"strconv"

	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
)

const (
	requestsPerPage = 50
	recentDecisions = 20
)

// queueView is one page of what waits: first what the person may decide, then the rest.
type queueView struct {
	Yours, Others share
	Page, Pages   int
	// Previous and Next are links, or empty.
	Previous, Next string
	Decided        []requestView
}

// share is a list of requests, and those of them that are on this page.
type share struct {
	Total int
	Shown []requestView
}

func (p *Pages) showQueue(v *visit) error {
	waiting, err := p.queue.Waiting(v.r.Context(), v.person)
	if err != nil {
		return err
	}
	decided, err := p.queue.Decided(v.r.Context(), v.person, recentDecisions)
	if err != nil {
		return err
	}
	page, _ := strconv.Atoi(v.r.URL.Query().Get("page")) // What is no number gives the first page.
	view := queuePage(waiting, page)
	if view.Page > 1 {
		view.Previous = p.link("/?page=" + strconv.Itoa(view.Page-1))
	}
	if view.Page < view.Pages {
		view.Next = p.link("/?page=" + strconv.Itoa(view.Page+1))
	}
	for _, r := range decided {
		view.Decided = append(view.Decided, requestView{Request: r})
	}
	return p.render(v, http.StatusOK, "queue", frame{Title: "Approvals", Tab: "queue", Content: view})
}

// queuePage gives the last page for one past it, since the queue shrinks as people decide.
func queuePage(waiting []approval.Request, page int) (view queueView) {
	view.Pages = max(1, (len(waiting)+requestsPerPage-1)/requestsPerPage)
	view.Page = min(max(page, 1), view.Pages)
	position := 0
	for _, part := range []*share{&view.Yours, &view.Others} {
		for _, r := range waiting {
			if (r.Barred == "") != (part == &view.Yours) {
				continue
			}
			if position/requestsPerPage+1 == view.Page {
				part.Shown = append(part.Shown, requestView{Request: r})
			}
			part.Total++
			position++
		}
	}
	return view
}
