package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/value"
)

// server is where the service's requests go.
type server struct {
	url string
	// described is the document's own URL for it, which the operations' servers are held against.
	described string
	// special is set if only the operations that name it are served there.
	special bool
	// filled is set if its variables were given their defaults.
	filled bool
	// others are the document's other servers.
	others []string
}

func (d *document) chooseServer(chosen string, operations []*operation) (server, error) {
	general := d.urls(d.generalServers())
	if len(general) == 0 {
		general = d.urls(operations[0].servers)
	}
	if len(general) == 0 {
		general = []string{d.absolute("/")}
	}
	if chosen == "" {
		filled := slices.ContainsFunc(d.generalServers()[:min(len(d.generalServers()), 1)], func(s value.Value) bool { return variable.MatchString(text(object(s), "url")) })
		return server{url: general[0], described: general[0], filled: filled, others: general[1:]}, nil
	}
	if !isServerURL(chosen) {
		return server{}, errors.New("--server takes an http or https URL with no login or query, such as https://api.example.com/v1")
	}
	s := server{url: strings.TrimRight(chosen, "/"), described: general[0]}
	if !slices.Contains(general, s.url) && slices.ContainsFunc(operations, func(o *operation) bool { return slices.Contains(d.urls(o.servers), s.url) }) {
		s.described, s.special = s.url, true
	}
	return s, nil
}

func (d *document) generalServers() value.List {
	if !d.swagger {
		return list(d.root.Get("servers"))
	}
	address := "/" + strings.TrimLeft(text(d.root, "basePath"), "/")
	if host := text(d.root, "host"); host != "" {
		scheme := "https"
		if schemes := importer.Texts(d.root.Get("schemes")); slices.Contains(schemes, "http") && !slices.Contains(schemes, scheme) {
			scheme = "http"
		}
		address = scheme + "://" + host + address
	}
	return value.List{mapping("url", value.String(address))}
}

// urls fills in each server's variables with their defaults.
func (d *document) urls(servers value.List) []string {
	const longest = 2000
	var urls []string
	for _, entry := range servers[:min(len(servers), mostParts)] {
		variables := object(object(entry).Get("variables"))
		filled := variable.ReplaceAllStringFunc(value.Shorten(text(object(entry), "url"), longest), func(braced string) string {
			return cmp.Or(value.Shorten(text(object(variables.Get(braced[1:len(braced)-1])), "default"), longest), braced)
		})
		urls = append(urls, d.absolute(filled))
	}
	return urls
}

// absolute completes a relative URL, which it can only do for a document that came from a URL.
func (d *document) absolute(address string) string {
	if isRemote(d.address) && !variable.MatchString(address) {
		base := &url.URL{Scheme: d.address.Scheme, Host: d.address.Host, Path: d.address.Path}
		if whole, err := base.Parse(cmp.Or(address, "/")); err == nil {
			address = whole.String()
		}
	}
	return strings.TrimRight(address, "/")
}

func isServerURL(address string) bool {
	_, err := setting.Literal(address, setting.Origin{}).ResolveURL()
	return err == nil && !strings.ContainsAny(address, "{}") && importer.Plain(address, len(address)) == address
}

func (s server) address(env importer.Variable) value.Object {
	keys := mapping("type", value.String("http"))
	if !isServerURL(s.url) {
		return keys.With("url", env("url"))
	}
	return keys.With("url", value.String(s.url))
}

func (s server) notes() []string {
	switch {
	case strings.HasPrefix(s.url, "/") || s.url == "":
		return []string{fmt.Sprintf("the document names no host; give `url` as https://HOST%s, or import with --server", s.url)}
	case !isServerURL(s.url):
		return []string{fmt.Sprintf("the server %s is not a whole URL; give `url` in full, or import with --server", s.url)}
	case s.filled:
		return []string{fmt.Sprintf("requests go to %s, by the defaults of the server's variables; --server picks another", s.url)}
	case len(s.others) > 0:
		return []string{fmt.Sprintf("requests go to %s; --server picks another, such as %s", s.url, s.others[0])}
	default:
		return nil
	}
}

// prefixFor returns what stands between the service's URL and an operation's path.
func (s server) prefixFor(o *operation) (string, error) {
	own := o.doc.urls(o.servers)
	switch {
	case len(own) == 0 && s.special:
		return "", fmt.Errorf("it is not served at %s; import it without --server", s.url)
	case len(own) == 0 || slices.Contains(own, s.url):
		return "", nil
	}
	for _, address := range own {
		if prefix, under := strings.CutPrefix(address+"/", s.described+"/"); under {
			return strings.TrimRight("/"+prefix, "/"), nil
		}
	}
	return "", fmt.Errorf("it has a server of its own; import it as another service, with --server %s", own[0])
}
