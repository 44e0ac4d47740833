package lint

import (
	"regexp"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// plainHeader matches the names of headers whose values replies hold as data.
var plainHeader = regexp.MustCompile(`(?i)(^|-)(accept|account|agent|company|environment|language|locale|org|organi[sz]ation|project|region|tenant|version|workspace)(-id)?$`)

func (r *Report) checkRedactedHeaders(s *catalog.Service) {
	for _, header := range s.Written.Keys.Get("headers").Entries() {
		if header.Value.IsMapping() && plainHeader.MatchString(header.Name) {
			r.warn(s.Written, rule.RedactedHeader, header.Key, "write its value in the catalog, unless it is a secret",
				"%s comes from a variable or a file, so its value is taken for a secret, and is [redacted] wherever a reply holds it", header.Name)
		}
	}
}
