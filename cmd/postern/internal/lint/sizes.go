package lint

import (
	"cmp"
	"fmt"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// What models choose well among, and what clients pass on whole.
const (
	mostInService      = 8
	mostOnServer       = 20
	mostInAnyClient    = 128
	longestName        = 40
	longestDescription = 2048
	largestSchema      = 5000
	// largestResult is about 25,000 tokens.
	largestResult = 100_000
)

func (r *Report) checkServers() {
	top := r.Catalog.Written
	at := cmp.Or(top.Keys.Entry("services").Key, top.Keys.Entry("include").Key, top.Key)
	for side, tools := range map[string][]*catalog.Tool{"read": r.Catalog.ReadTools(), "write": r.Catalog.WriteTools()} {
		harm := fmt.Sprintf("a model chooses worse past about %d", mostOnServer)
		if len(tools) > mostInAnyClient {
			harm = fmt.Sprintf("some clients take only %d", mostInAnyClient)
		}
		if len(tools) > mostOnServer {
			r.warn(top, rule.CrowdedServer, at, "keep the tools that people ask for; if each server has its own --services, waive this at the top level",
				"the %s server has %d tools, and %s", side, len(tools), harm)
		}
	}
}

func (r *Report) checkServiceSize(s *catalog.Service) {
	w := s.Written
	if len(s.Tools) > mostInService {
		r.warn(w, rule.CrowdedService, w.Key, "join the tools that serve one job, drop those that nobody asks for, or split the service by domain",
			"%s has %d tools, and past about %d on one subject a model mixes them up", s.Name, len(s.Tools), mostInService)
	}
	if len(s.Description) > longestDescription {
		r.warn(w, rule.LongDescription, w.Keys.Entry("description").Key, "say in a few sentences what the service holds, and serve the rest as a document",
			"the description of %s has %d bytes, and some clients cut it at %d", s.Name, len(s.Description), longestDescription)
	}
}

func (r *Report) checkToolSize(t *catalog.Tool) {
	w := t.Written
	if len(t.Name) > longestName {
		r.warn(w, rule.LongName, cmp.Or(w.Keys.Get("name"), w.Key), fmt.Sprintf("shorten it to %d, or give the tool a shorter `name`", longestName),
			"%s has %d characters, and a client that adds its own prefix rejects a name over 64", t.Name, len(t.Name))
	}
	if len(t.Description) > longestDescription {
		r.warn(w, rule.LongDescription, w.Keys.Entry("does").Key, "keep `does`, `use_when` and `not_for` to a sentence each, and explain each argument under `args`",
			"the description of %s has %d bytes, and some clients cut it at %d", t.Name, len(t.Description), longestDescription)
	}
	if size := len(t.Args.InputSchema()); size > largestSchema {
		r.warn(w, rule.LargeSchema, cmp.Or(w.Keys.Entry("args").Key, w.Key), "drop the arguments that the job does not need, and put a pattern in place of a long enum",
			"the schema of %s has %d bytes, and some clients strip one over %d", t.Name, size, largestSchema)
	}
	if t.MaxBytes > largestResult {
		r.warn(w, rule.LargeResult, w.Keys.Get("max_bytes"), "lower `max_bytes`; a result that is cut says how to get the rest",
			"a result of %d bytes may pass 25,000 tokens, where some clients refuse it", t.MaxBytes)
	}
}
