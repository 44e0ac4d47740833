package httpspec

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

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

// MaySetHeader holds a Go function to the headers that a step may set.
func MaySetHeader(name string) bool {
	return IsHeaderName(name) && !strings.EqualFold(name, "Authorization") && !IsFramingHeader(name)
}
