package lint

import (
	"net/http"
	"slices"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// leastSharing is how many writes stand behind one credential before it is worth splitting.
const leastSharing = 3

func (r *Report) checkGates(t *catalog.Tool) {
	limited := t.RateLimit != nil && t.Proves == nil // A check that succeeds is not counted.
	gated := t.Requires != nil || len(t.Allow) > 0 || limited || t.Confirm || len(t.Budgets) > 0 || t.Approval != nil
	if !t.ReadOnly && !gated {
		r.warn(t.Written, rule.UngatedWrite, t.Written.Key, "add a `budget`, such as [{calls: 20, per: 1h}], or `allow`, `requires`, `confirm` or `approval`",
			"%s has no gate, so a misled model with its scope can run it on anything, again and again", t.Name)
	}
}

// checkBudgets finds a customer whom the model spells, where a backend may take several spellings for one.
func (r *Report) checkBudgets(t *catalog.Tool) {
	for _, budget := range t.Budgets {
		for _, argument := range t.Written.Keys.Get("args").Entries() {
			schema := argument.Value
			isFree := schema.Get("type").RawText() == "string" && !hasAny(schema, "enum", "const", "pattern") && schema.Get("format").RawText() != "uuid"
			if isFree && catalog.Uses(budget.By.Uses()).Touch("args", argument.Name) {
				r.warn(t.Written, rule.RespelledBudget, budget.By.Declared(), "take the value from a proof or a preview, or give the argument a `pattern` that allows one spelling",
					"each spelling of `%s` has a budget of its own, so a model gets another if the backend ignores case, spaces or leading zeros", argument.Name)
			}
		}
	}
}

// noteSetValue finds a write that does no harm twice. Set to A, then B, then A again, it is taken for a duplicate.
func (r *Report) noteSetValue(t *catalog.Tool) {
	doesMore := func(step *catalog.Step) bool {
		switch request := step.Request.(type) {
		case *sqlspec.Request:
			_, traits := inspect(step)
			return step.Changes && !traits.Sets
		case *httpspec.Request:
			return step.Changes && request.Method != http.MethodPut && request.Method != http.MethodPatch
		default:
			return step.Changes
		}
	}
	if t.Effect != nil && t.Written.Keys.Get("duplicates") == nil && !slices.ContainsFunc(t.Steps, doesMore) {
		r.note(t.Written, rule.SetsValue, t.Written.Key, "add `duplicates: false`, unless setting it twice does harm",
			t.Name+" seems to set a value, so going back to an earlier one is refused as `duplicate_suspected`")
	}
}

// checkCallers only reminds: no server starts without `auth`, and with it the loader warns of each open write.
func (r *Report) checkCallers() {
	if c := r.Catalog; c.Auth == nil && len(c.WriteTools()) > 0 {
		r.add(newFinding(finding.Unchecked, rule.OpenWrite, c.Written.Key, "before you deploy, add `auth` with `issuers` and `grants`",
			"nothing says yet who may call the write tools"), nil)
		for _, t := range c.WriteTools() {
			if waiver := t.Written.Waiver(rule.OpenWrite); waiver != nil {
				r.used[waiver.At] = true // A file of services may be included where there is an `auth`.
			}
		}
	}
}

func (r *Report) checkWriteCredentials(s *catalog.Service) {
	writes := slices.DeleteFunc(slices.Clone(s.Tools), func(t *catalog.Tool) bool { return t.ReadOnly })
	if len(writes) < leastSharing {
		return
	}
	// A task may have its effect under the shared credential at any place.
	for _, shared := range changingCredentials(writes[0]) {
		isElsewhere := func(t *catalog.Tool) bool { return !slices.Contains(changingCredentials(t), shared) }
		if !slices.ContainsFunc(writes, isElsewhere) {
			r.warnOfShared(s, shared, len(writes))
		}
	}
}

// changingCredentials lists once each credential of the tool's effects and undos.
func changingCredentials(t *catalog.Tool) []*catalog.Credential {
	return backend.Credentials([]*catalog.Tool{t}, true)
}

func (r *Report) warnOfShared(s *catalog.Service, shared *catalog.Credential, writes int) {
	declared := shared.Service.Written.Keys.Get("credentials").Entry(shared.Name)
	// These have no rights of their own to split.
	if shared.Service.Type == catalog.SQLite || hasAny(declared.Value, "none", "token_exchange", "account") {
		return
	}
	r.warn(s.Written, rule.OneWriteCredential, declared.Key, "give the riskiest tools a credential of their own, and take their rights from this one",
		"all %d write tools of %s use `%s`, so a mistake in one has the rights of all", writes, s.Name, shared.Name)
}

// checkSideEffects finds the changes that pass for queries. The servers load
// these, and leave it to the read-only transaction to refuse or undo them.
func (r *Report) checkSideEffects(t *catalog.Tool) {
	for _, step := range t.AllSteps() {
		if _, isSQL := step.Request.(*sqlspec.Request); !isSQL || step.Effect != nil {
			continue
		}
		if sql, traits := inspect(step); traits.SideEffect != "" {
			r.add(newFinding(finding.Error, rule.ChangeUnderRead, sql.At(traits.SideEffectAt), "remove it, or make it a step of a tool under `write`",
				traits.SideEffect+" changes the database's state, and this statement runs as a read"), nil)
		}
	}
}
