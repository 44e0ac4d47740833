package pages

import (
	"crypto/rand"
	"errors"
	"net/http"
)

// statement is a page that says one thing. As an error, it is one that the person may read.
type statement struct {
	Status      int
	Title, Text string
	// Action and Link are the next step, if there is one.
	Action, Link string
}

func (n *statement) Error() string { return n.Title }

func refuse(status int, title, text string) *statement {
	return &statement{Status: status, Title: title, Text: text}
}

func (n *statement) then(action, link string) *statement {
	n.Action, n.Link = action, link
	return n
}

func noSuchPage() *statement {
	return refuse(http.StatusNotFound, "No such page", "Check that the link is whole.")
}

func badForm() *statement {
	return refuse(http.StatusBadRequest, "The form cannot be read", "Nothing was changed. Open the page again, and use its own form.")
}

func (p *Pages) tell(v *visit, n *statement) error {
	return p.render(v, n.Status, "statement", frame{Title: n.Title, Content: n})
}

// fail shows a statement as it is. Any other error goes to the log alone.
func (p *Pages) fail(v *visit, err error) {
	n, ok := errors.AsType[*statement](err)
	if !ok {
		reference := rand.Text()[:12]
		p.log.Error("a page failed", "error", err, "reference", reference)
		n = refuse(http.StatusServiceUnavailable, "That did not go through",
			"Open the page again to see how things stand. The server's log has the cause under "+reference+".")
		route := v.r.URL.EscapedPath()
		if route == signOutPath {
			route = "/"
		}
		n = n.then("Open it again", p.url.String()+route)
	}
	if p.tell(v, n) != nil {
		http.Error(v.w, n.Text, n.Status)
	}
}
