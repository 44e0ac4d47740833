package catalog

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// HTTP is a step's request. Each tree may be nil.
type HTTP struct {
	Method                     string
	Path                       *expr.Template
	Query, Headers, JSON, Form expr.Tree
}

// Idempotency says how an API recognises a request that it has already had.
type Idempotency struct {
	Header  string
	KeptFor time.Duration
}

func (h *HTTP) uses() Uses {
	if h == nil {
		return nil
	}
	return slices.Concat(h.Path.Uses(), usesOf(h.Query, h.Headers, h.JSON, h.Form))
}

func (h *HTTP) onlyFetches() bool { return h.Method == http.MethodGet || h.Method == http.MethodHead }

func loadHTTP(n *yamldoc.Node, scope *expr.Scope) *HTTP {
	n = n.Only("method", "path", "query", "headers", "json", "form", "safe")
	h := &HTTP{
		Method: yamldoc.OneOf(n.Get("method"), http.MethodGet,
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
			http.MethodOptions, http.MethodTrace),
		Path:    loadPath(n.Need("path", "give the path under the service's url, such as /tickets"), scope),
		Query:   templatedMap(n.Get("query"), scope),
		Headers: templatedMap(n.Get("headers"), scope),
		JSON:    templated(n.Get("json"), scope),
		Form:    templatedMap(n.Get("form"), scope),
	}
	if headers := n.Get("headers"); headers != nil {
		// Entries refuses a single ${…} here, with which a caller could name a header.
		for _, header := range headers.Entries() {
			if strings.EqualFold(headerName(header.Key), "Authorization") {
				header.Key.Errorf("a request presents its credential and no other login; declare this under `credentials`")
			}
		}
	}
	switch {
	case h.JSON != nil && h.Form != nil:
		n.Entry("form").Key.Errorf("a request has one body; keep `json` or `form`")
	case (h.JSON != nil || h.Form != nil) && n.Get("method") == nil:
		n.Errorf("a request with a body needs its `method`; write POST, PUT or PATCH")
	}
	return h
}

func loadPath(n *yamldoc.Node, scope *expr.Scope) *expr.Template {
	path := config.Compiled(n, scope.Template)
	if path == nil {
		return nil
	}
	if !strings.HasPrefix(path.Parts()[0].Text, "/") {
		n.Errorf("a path is under the service's url; start it with /")
	}
	if slices.ContainsFunc(path.Parts(), func(p expr.Part) bool { return strings.ContainsAny(p.Text, "?#") }) {
		n.Errorf("a path has no ? or #; put the parameters under `query`")
	}
	return path
}

var headerToken = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]*$")

// framingHeaders decide where a request goes, where it ends and how it is packed.
var framingHeaders = []string{
	"Host", "Content-Length", "Transfer-Encoding", "Connection", "Keep-Alive", "Upgrade", "Expect", "Trailer", "Te",
	"Accept-Encoding", "Content-Encoding",
}

// IsHeaderName reports whether HTTP can carry a header of this name.
func IsHeaderName(name string) bool { return name != "" && headerToken.MatchString(name) }

// IsFramingHeader reports whether the header is one that only Postern sets.
func IsFramingHeader(name string) bool {
	return slices.Contains(framingHeaders, http.CanonicalHeaderKey(name))
}

func headerName(n *yamldoc.Node) string {
	switch name := n.Text(); {
	case !headerToken.MatchString(name):
		n.Errorf("%q is not the name of a header; use letters, digits and -", name)
	case IsFramingHeader(name):
		n.Errorf("Postern sets %s itself; remove it", name)
	}
	return n.Text()
}

func loadHeaders(n *yamldoc.Node) []Named {
	var headers []Named
	for _, entry := range n.Entries() {
		if strings.EqualFold(entry.Name, "Authorization") {
			entry.Key.Errorf("every tool of the service would share this login; move it under `credentials`")
		}
		headers = append(headers, Named{Name: headerName(entry.Key), Value: config.LoadSetting(entry.Value)})
	}
	return headers
}

func loadIdempotency(n *yamldoc.Node) *Idempotency {
	if n == nil {
		return nil
	}
	n = n.Only("header", "kept_for")
	return &Idempotency{
		Header:  headerName(n.Need("header", "name the header that the API reads, such as Idempotency-Key")),
		KeptFor: n.Need("kept_for", "say how long the API remembers a key, such as 24h").Duration(0, time.Second, config.Year),
	}
}
