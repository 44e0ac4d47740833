package login

import (
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	codeLifetime = time.Minute
	// reuseGrace is how long a spent refresh token still works, for a client that
	// sent it twice or lost the answer.
	reuseGrace = 10 * time.Second
	// maxSpent bounds the grace of a client that refreshes in a loop.
	maxSpent = 16
)

// signIn is one person's sign-in to one client, and so a family of tokens.
type signIn struct {
	Request request `json:"request"`
	Person  Person  `json:"person"`
	// Session is the provider's.
	Session []byte `json:"session,omitzero"`
	// Consented is false until the person has allowed it. Scopes are what they gave.
	Consented bool     `json:"consented,omitzero"`
	Scopes    []string `json:"scopes,omitzero"`
	// Denial is what the client is told in the place of a code.
	Denial *oidc.Problem `json:"denial,omitzero"`
	// Proved says that the client redeemed the code with a secret or a signature.
	Proved bool `json:"proved,omitzero"`
	// Serial is that of the one code or refresh token that works now.
	Serial int `json:"generation"`
	// Spent says when the latest refresh tokens were spent, the newest first.
	Spent   []time.Time `json:"spent,omitzero"`
	Expires time.Time   `json:"expires"`
	// Began is when the provider first answered for the person, and Vouched when it last did.
	Began   time.Time `json:"began,omitzero"`
	Vouched time.Time `json:"vouched,omitzero"`
	// Epoch is the person's when they signed in. See epochKey.
	Epoch string `json:"epoch,omitzero"`
	// Shares says that other sign-ins may hold the same Session. See recheckShared.
	Shares bool `json:"shares,omitzero"`

	entry `json:"-"`
}

// ticket is what a code or a refresh token holds. As it is sealed, no token is
// stored, a spent one is recognised however old, and a made-up one costs no look-up.
type ticket struct {
	SignIn string `json:"sign_in"`
	// Serial is zero in the code, and counts the refresh tokens from one.
	Serial int `json:"generation"`
}

// The purposes that a ticket is sealed for.
const (
	asCode         = "code"
	asRefreshToken = "refresh token"
)

func (in signIn) answered() bool { return in.Consented || in.Denial != nil }

// refreshable is true once the client holds a refresh token.
func (in signIn) refreshable() bool { return in.Serial > 0 && len(in.Session) > 0 }

func (in signIn) ticket() ticket { return ticket{in.id, in.Serial} }

func (in *signIn) rotate(now time.Time) {
	in.Serial++
	in.Spent = slices.Concat([]time.Time{now}, in.Spent[:min(len(in.Spent), maxSpent-1)])
}

// forgives reports whether the ticket was spent only a moment before.
func (in signIn) forgives(t ticket, at time.Time) bool {
	age := in.Serial - t.Serial
	return age >= 1 && age <= len(in.Spent) && at.Sub(in.Spent[age-1]) < reuseGrace
}
