package approval

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/tool"
)

// standing says why a person may not decide a request, if they may not, and
// whether it concerns them at all.
func (q *Queue) standing(ctx context.Context, r Request, person tool.Caller, sameness sameness) (barred string, concerned bool) {
	t := q.Tools[r.Tool]
	if t == nil || t.Approval == nil {
		return "This tool no longer takes approvals.", sameness == same
	}
	admitted := true
	if by := t.Approval.By; by != nil {
		// A rule that cannot be evaluated admits nobody.
		admitted, _ = by.Holds(ctx, r.Input.Vars().With("approver", expr.CallerValue(person)))
	}
	switch {
	case t.Approval.Self && sameness != same:
		return "Only the person who made this request can decide it.", false
	case !t.Approval.Self && (sameness == same || sameness == maybeSame):
		return "You made this request, so someone else must decide it.", sameness == same || admitted
	case !admitted:
		return "You are not among those who may decide this request.", sameness == same
	case r.Input.Caller.Issuer != person.Issuer:
		return "The requester signed in at another provider, so your login cannot be told apart from theirs.", true
	case sameness == incomparable:
		return "Your login cannot be told apart from the requester's: the provider may give one person several subjects, and one of you has no verified email. " +
			"An operator can put verified emails in its tokens, or see write.approvals.public_subjects.", true
	default:
		return "", true
	}
}

// amongApprovers bars a person who may be one of those who have approved already. They all
// sign in at the pages' own client, so even a pairwise subject is the same for one login.
func (q *Queue) amongApprovers(ctx context.Context, r Request, person tool.Caller) (barred string, _ error) {
	for _, d := range r.Decisions {
		earlier, err := q.openApprover(ctx, d.entry)
		if err != nil {
			return "", err
		}
		switch sameness := compare(earlier, person); {
		case sameness == same:
			return "You have approved this request. Someone else must approve it too.", nil
		case sameness == maybeSame || earlier.Issuer != person.Issuer:
			return "Your login cannot be told apart from one that has approved this request, so someone else must decide it.", nil
		}
	}
	return "", nil
}

// Pairwise is the claim of a person whose subject differs from client to client.
const Pairwise = signin.Pairwise

// sameness is whether two logins are one person.
type sameness int

const (
	incomparable sameness = iota
	different
	// maybeSame share a name that does not prove them one person.
	maybeSame
	same
)

// compare never settles it across issuers: one person may have two verified
// addresses, and one issuer's word for an address does not bind another.
func compare(first, second tool.Caller) sameness {
	a, b := loginOf(first), loginOf(second)
	oneIssuer := a.Issuer == b.Issuer
	oneEmail := a.Email != "" && strings.EqualFold(a.Email, b.Email)
	bothVerified := hasVerifiedEmail(a) && hasVerifiedEmail(b)
	switch {
	case a.Principal() == b.Principal(), oneIssuer && oneEmail && bothVerified:
		return same
	case overlap(addresses(a), addresses(b)), oneIssuer && (isAlias(a, b) || isAlias(b, a)):
		return maybeSame
	case oneIssuer && (bothVerified || isProgram(a) || isProgram(b) || (!claimHolds(a, Pairwise) && !claimHolds(b, Pairwise))):
		return different
	default:
		return incomparable
	}
}

// isProgram is true of a client that acts for itself, whose sub is its own id (RFC 9068, section 2.2).
func isProgram(c login) bool { return c.Client != "" && claimText(c, "sub") == c.Client }

// isAlias reports whether they share a sub, or a's subject is another of b's names.
// In Okta's access tokens sub is the login, and uid is what its ID tokens have in sub.
func isAlias(a, b login) bool {
	sub := claimText(a, "sub")
	return (sub != "" && sub == claimText(b, "sub")) ||
		(a.Subject != "" && a.Subject == claimText(b, "uid")) || overlap([]string{a.Subject}, addresses(b))
}

// addresses has an unverified one too, which is enough to bar its holder.
func addresses(c login) []string { return []string{c.Email, claimText(c, "email")} }

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(name string) bool {
		return name != "" && slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

func claimText(c login, name string) (text string) {
	_ = json.Unmarshal(c.claims[name], &text) // Any other type names nobody.
	return text
}

// hasVerifiedEmail does not take email_verified as a word on an address from another claim.
func hasVerifiedEmail(c login) bool {
	verified := c.Email
	_ = json.Unmarshal(c.claims["email"], &verified) // Without that claim, there is no other address.
	return c.Email != "" && c.Email == verified && claimHolds(c, "email_verified")
}

func claimHolds(c login, name string) bool {
	text := string(c.claims[name])
	return text == "true" || text == `"true"`
}

// login is a caller whose claims are parsed.
type login struct {
	tool.Caller
	claims map[string]jsontext.Value
}

func loginOf(c tool.Caller) login {
	l := login{Caller: c}
	if json.Unmarshal(c.Claims, &l.claims, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		l.claims = nil
	}
	return l
}
