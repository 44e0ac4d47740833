package signin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Pairwise is a claim that is added where the provider may give one person another
// subject at each client, so that two subjects need not be two people.
const Pairwise = "postern_pairwise"

// claims is a map, so that names match exactly: "Groups" is not "groups".
type claims map[string]jsontext.Value

func (c claims) has(name string) bool { return oidc.Claims(c).Has(name) }

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text, value.Lenient) // Any other type reads as absent.
	return text
}

func (c claims) setText(name, text string) { c[name], _ = json.Marshal(text, value.Lenient) }

// namesGroups tells a person who is in no group from one whose groups were left out.
func (c claims) namesGroups(person tool.Caller, paths auth.ClaimPaths) bool {
	return len(person.Groups) > 0 || c.has(cmp.Or(paths.Groups, "groups"))
}

func (c claims) callsEmailVerified() bool {
	return string(c["email_verified"]) == "true" || c.text("email_verified") == "true"
}

func readsUsualEmail(paths auth.ClaimPaths) bool { return cmp.Or(paths.Email, "email") == "email" }

// withoutUnverifiedEmail keeps an address from a claim that the catalog names,
// since some providers never say whether one is verified.
func (c claims) withoutUnverifiedEmail(person tool.Caller, paths auth.ClaimPaths) (_ tool.Caller, err error) {
	if c.callsEmailVerified() || (paths.Email == "email" && !c.has("email_verified")) {
		return person, nil
	}
	if readsUsualEmail(paths) {
		person.Email = ""
	}
	delete(c, "email")
	delete(c, "email_verified")
	person.Claims, err = json.Marshal(c, value.Lenient)
	return person, err
}

// identify makes a person of what the provider said, and asks userinfo for what it left out.
func (c *Client) identify(provider oidc.Metadata, info userInfo, said claims, paths auth.ClaimPaths) (tool.Caller, error) {
	// The library lets one provider spell its issuer in two ways.
	said.setText("iss", c.issuer)
	complete, err := c.isComplete(said, paths)
	if err == nil && !complete && info != nil {
		// A failure is final, since a rule may bar someone for a group that only userinfo names.
		err = info.addTo(said)
	}
	if err != nil {
		return tool.Caller{}, err
	}
	for _, name := range []string{"nonce", "at_hash", "c_hash", "s_hash", "jti"} {
		delete(said, name)
	}
	subject := c.options.Claims.Subject
	bySub := oidc.NamesSub(subject)
	// What Okta's access tokens have in uid, its ID tokens have in sub alone.
	if c.options.ClaimsOfAccessTokens && slices.Contains(subject, "uid") && !said.has("uid") {
		said["uid"], bySub = said["sub"], true
	}
	if bySub && provider.MayBePairwise(c.options.PublicSubjects) {
		said[Pairwise] = jsontext.Value("true")
	}
	person, err := c.callerOf(said, paths)
	if err != nil || !c.options.VerifiedEmailOnly {
		return person, err
	}
	return said.withoutUnverifiedEmail(person, paths)
}

func (c *Client) isComplete(said claims, paths auth.ClaimPaths) (bool, error) {
	paths.Subject = nil // Userinfo may yet supply a part of it.
	person, err := c.callerOf(said, paths)
	namesEmail := person.Email != ""
	if readsUsualEmail(paths) {
		namesEmail = said.text("email") != "" && said.has("email_verified")
	}
	return said.namesGroups(person, paths) && namesEmail && len(c.furtherOf(person)) == len(c.options.Further), err
}

// furtherOf returns the paths of the further claims that the person has.
func (c *Client) furtherOf(person tool.Caller) (paths []string) {
	found, _ := c.options.Further.Of(person.Claims) // Whoever passes them on reports it.
	for _, claim := range found {
		paths = append(paths, c.options.Further[claim.Name])
	}
	return paths
}

// lacksFurther reports whether the person is without one that they had, and that is still wanted.
func (c *Client) lacksFurther(person tool.Caller, had []string) bool {
	has := c.furtherOf(person)
	for _, path := range c.options.Further {
		if slices.Contains(had, path) && !slices.Contains(has, path) {
			return true
		}
	}
	return false
}

func (c *Client) callerOf(said claims, paths auth.ClaimPaths) (tool.Caller, error) {
	payload, err := json.Marshal(said, value.Lenient)
	if err != nil {
		return tool.Caller{}, err
	}
	return c.caller(payload, paths)
}

func (c *Client) caller(payload []byte, paths auth.ClaimPaths) (tool.Caller, error) {
	person, err := oidc.ClaimPaths(paths).Caller(payload)
	switch {
	case err != nil:
		return tool.Caller{}, err
	case person.Issuer != c.issuer:
		return tool.Caller{}, errors.New("the claims are of another issuer")
	}
	// A sign-in says who someone is, and grants nothing.
	person.Client, person.Scopes = c.id, nil
	return person, nil
}
