package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// LoginClient is an entry of `login.clients`.
type LoginClient struct {
	ID, Name     string
	RedirectURIs []string
	// Secret is unset for a public client.
	Secret setting.Setting
}

// Registration bounds the clients that register themselves.
type Registration struct {
	MaxClients int
	Rate       ratelimit.Rate
}

// MetadataDocuments is about the clients whose id is the URL of their metadata.
type MetadataDocuments struct {
	// AllowPrivate is the private networks that a document may be fetched from.
	AllowPrivate []netip.Prefix
}

func loadLoginClients(n *yamldoc.Node, byIDJAG bool) []LoginClient {
	var clients []LoginClient
	for _, entry := range n.Entries() {
		if entry.Name == pagesClientID {
			entry.Key.Errorf("`%s` is the id of the approval pages, which need no entry; remove it, or choose another id", pagesClientID)
		}
		keys := entry.Value.Only("name", "redirect_uris", "secret")
		client := LoginClient{ID: entry.Key.Text(), Name: cmp.Or(keys.Get("name").Text(), entry.Name), Secret: LoadSetting(keys.Get("secret"))}
		uris := keys.Get("redirect_uris")
		if needsBrowser := !byIDJAG || keys.Get("secret") == nil; needsBrowser {
			uris = keys.Need("redirect_uris", "list where the client receives its code, as [https://app.example.com/callback]")
		}
		if uris != nil && uris.IsEmpty() && !uris.IsMapping() {
			uris.Errorf("this list is empty; list where the client receives its code")
		}
		for _, uri := range uris.Items() {
			client.RedirectURIs = append(client.RedirectURIs, loadRedirectURI(uri))
		}
		clients = append(clients, client)
	}
	return clients
}

func loadRedirectURI(n *yamldoc.Node) string {
	text := n.Text()
	switch u, err := url.Parse(text); {
	case text == "":
	case err != nil || !u.IsAbs() || u.User != nil || strings.ContainsAny(text, "#* "):
		n.Errorf("this is not a redirect URI; write it in full, with no login, fragment or wildcard")
	case u.Scheme == "http" || u.Scheme == "https":
		if _, err := setting.Literal(u.Scheme+"://"+u.Host, setting.Origin{}).ResolveSecureURL(); err != nil {
			n.Errorf("a code would not be safe on its way here; use an https URL, or plain http on loopback")
		}
	}
	return text
}

// feature reads a key that is a mapping of options, true or false, and is on if it is absent.
func feature(n *yamldoc.Node, keys ...string) (options *yamldoc.Node, on bool) {
	if n.IsMapping() {
		return n.Only(keys...), true
	}
	return nil, n.Bool(true)
}

func loadRegistration(n *yamldoc.Node) *Registration {
	n, on := feature(n, "max_clients", "rate_limit")
	if !on {
		return nil
	}
	return &Registration{
		MaxClients: n.Get("max_clients").Int(10_000, 1, 1_000_000),
		Rate:       LoadRate(n.Get("rate_limit"), ratelimit.Rate{PerSecond: 1, Burst: 20}),
	}
}

func loadMetadataDocuments(n *yamldoc.Node) *MetadataDocuments {
	n, on := feature(n, "allow_private")
	if !on {
		return nil
	}
	documents := &MetadataDocuments{}
	for _, item := range n.Get("allow_private").Items() {
		text := item.Text()
		network, err := netip.ParsePrefix(text)
		if err != nil && text != "" {
			item.Errorf("this is not a network; write it as 10.1.0.0/16, or one address as 10.1.2.3/32")
		}
		documents.AllowPrivate = append(documents.AllowPrivate, network.Masked())
	}
	return documents
}
