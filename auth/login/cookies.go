package login

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/secret/cookie"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const (
	// stepLifetime is how long a person has at the provider, and then to consent.
	stepLifetime   = 15 * time.Minute
	maxCookieBytes = 3900
	// Many proxies take 8 KiB in a header.
	maxJarBytes = 5000
)

// departure is the cookie of a browser that was sent to the provider. Until it
// comes back as somebody, nothing is stored.
type departure struct {
	Request request   `json:"request"`
	Pending []byte    `json:"pending"`
	Expires time.Time `json:"expires"`
}

// arrival is the cookie of a browser that is back from the provider. It outlasts
// the person's answer, for a second click and for Back.
type arrival struct {
	SignIn    string `json:"sign_in"`
	FormToken string `json:"form_token"`
	// Pages is set in place of the others for a client that only signs people in. It is that client's address.
	Pages string `json:"pages,omitzero"`
}

// stage keeps one kind of cookie from opening as the other.
type stage interface{ purpose() string }

func (departure) purpose() string { return "departure " }
func (arrival) purpose() string   { return "arrival " }

// flows binds each flow to its browser by a cookie named for it, so several can run at once.
type flows struct{ jar cookie.Jar }

func newFlows(secrets keyring.Ring, secure bool) flows {
	jar := cookie.Jar{Secrets: secrets, Prefix: "postern_login_", Secure: secure}
	if secure {
		jar.Prefix = "__Host-" + jar.Prefix // A neighbouring host cannot plant such a cookie.
	}
	return flows{jar}
}

func flowCookie(flow, purpose string) cookie.Cookie {
	return cookie.Cookie{Name: flow, Path: "/", Label: label(purpose + flow), Lifetime: stepLifetime, MaxBytes: maxCookieBytes}
}

func (f flows) open(r *http.Request, flow string, content stage) bool {
	return f.jar.Get(r, flowCookie(flow, content.purpose()), content)
}

// keep drops the oldest flows where abandoned ones would overfill a request's header.
func (f flows) keep(w http.ResponseWriter, r *http.Request, flow string, content stage) error {
	size, err := f.jar.Set(w, flowCookie(flow, content.purpose()), content)
	if errors.Is(err, cookie.ErrTooLarge) {
		return refuse("invalid_request", "the request is too large; shorten state, or ask for fewer scopes or for none")
	}
	for _, held := range slices.Backward(r.Cookies()) {
		if other, ours := strings.CutPrefix(held.Name, f.jar.Prefix); ours && other != flow {
			if size += len(held.Name) + len(held.Value); size > maxJarBytes {
				f.drop(w, other)
			}
		}
	}
	return err
}

func (f flows) drop(w http.ResponseWriter, flow string) { f.jar.Drop(w, flowCookie(flow, "")) }
