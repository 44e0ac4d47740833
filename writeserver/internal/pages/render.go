package pages

import (
	"bytes"
	"cmp"
	"embed"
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
