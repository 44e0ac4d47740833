package config

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Hosts is a section's `hosts`: what a proxy may put in the Host header, in place of the public URL's.
type Hosts []*url.URL

// Has reports whether a Host header is listed. An entry without a port stands for any.
func (h Hosts) Has(header string) bool {
	asked := url.URL{Host: header}
	return slices.ContainsFunc(h, func(listed *url.URL) bool {
		return strings.EqualFold(listed.Hostname(), asked.Hostname()) && (listed.Port() == "" || listed.Port() == asked.Port())
	})
}

// Origins is a section's `origins`: the pages that may call it from a browser.
type Origins []*url.URL

// Has reports whether an origin is listed.
func (o Origins) Has(origin *url.URL) bool {
	return slices.ContainsFunc(o, func(listed *url.URL) bool { return safehttp.SameOrigin(listed, origin) })
}

func loadHosts(section *yamldoc.Node) Hosts {
	return loadAuthorities(section.Get("hosts"), "//", "a host; write it as postern-read.prod.svc or postern-read:8080")
}

func loadOrigins(section *yamldoc.Node) Origins {
	return loadAuthorities(section.Get("origins"), "", "an origin; write it as https://app.example.com")
}

// loadAuthorities reads a list of URLs that end after their host and port.
func loadAuthorities(list *yamldoc.Node, prefix, what string) (all []*url.URL) {
	for _, item := range list.Items() {
		text := prefix + strings.TrimSuffix(item.Text(), "/")
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || (u.Scheme == "") != (prefix != "") || !strings.HasSuffix(text, "//"+u.Host) ||
			strings.Count(text, "/") != 2 || strings.ContainsFunc(u.Host, func(r rune) bool { return r == '*' || r > unicode.MaxASCII }) {
			item.Errorf("this is not %s, in ASCII, with no path and no wildcard", what)
			continue
		}
		all = append(all, u)
	}
	return all
}
