package pages

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"
)

//go:embed templates static
var files embed.FS

func (p *Pages) parseTemplates() (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"link":     p.link,
		"segment":  url.PathEscape,
		"text":     textHTML,
		"value":    valueHTML,
		"json":     jsonHTML,
		"words":    words,
		"moment":   moment,
		"relative": relative,
		"erased":   erased,
		"count":    count,
	}).ParseFS(files, "templates/*.html")
}

// frame is what surrounds a page's content.
type frame struct {
	Title string
	// Tab is the part of the navigation that the page lies under.
	Tab               string
	Person, FormToken string
	IsOperator        bool
	Content           any
}

// render sends nothing unless all of the page was made, so nobody decides on a part of one.
func (p *Pages) render(v *visit, status int, name string, f frame) error {
	f.Person, f.FormToken, f.IsOperator = cmp.Or(v.person.Email, v.person.Subject), v.formToken, v.isOperator
	var body bytes.Buffer
	if err := p.templates.ExecuteTemplate(&body, name+".html", f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // A browser that has left needs no answer.
	return nil
}

func serveStatic(v *visit) error {
	name := "static/" + chi.URLParam(v.r, "name")
	if _, err := fs.Stat(files, name); err != nil {
		return noSuchPage()
	}
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}

// notice is a page that says one thing. As an error, it is one that the person may read.
type notice struct {
	Status      int
	Title, Text string
	// Action and Link are the next step, if there is one.
	Action, Link string
}

func (n *notice) Error() string { return n.Title }

func refuse(status int, title, text string) *notice {
	return &notice{Status: status, Title: title, Text: text}
}

func (n *notice) then(action, link string) *notice {
	n.Action, n.Link = action, link
	return n
}

func noSuchPage() *notice {
	return refuse(http.StatusNotFound, "No such page", "Check that the link is whole.")
}

func badForm() *notice {
	return refuse(http.StatusBadRequest, "The form cannot be read", "Nothing was changed. Open the page again, and use its own form.")
}

func (p *Pages) tell(v *visit, n *notice) error {
	return p.render(v, n.Status, "notice", frame{Title: n.Title, Content: n})
}

// fail shows a notice as it is. Any other error goes to the log alone.
func (p *Pages) fail(v *visit, err error) {
	n, ok := errors.AsType[*notice](err)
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
