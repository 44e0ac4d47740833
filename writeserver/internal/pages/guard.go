package pages

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/server/conns"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	// maxFormBytes fits the longest reason in any script, percent-encoded.
	maxFormBytes = 32 << 10
	pageTimeout  = 30 * time.Second
)

// visit is one request, with whoever is signed in.
type visit struct {
	w http.ResponseWriter
	r *http.Request

	person tool.Caller
	// formToken is empty if nobody is signed in.
	formToken, sessionID string
	isOperator           bool
}

func recorded(person tool.Caller) chain.Caller {
	return chain.Caller{Issuer: person.Issuer, Subject: person.Subject, Email: person.Email, Client: person.Client}
}

// is reports whether a record names the visitor.
func (v *visit) is(who chain.Caller) bool {
	return who.Issuer == v.person.Issuer && who.Subject == v.person.Subject
}

// page answers a visit, or returns why not.
type page func(*visit) error

func harden(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("X-Frame-Options", "DENY")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// screen returns the page that refuses a request for where it was sent, or where from.
func (p *Pages) screen(r *http.Request) (refusal page) {
	switch {
	case !safehttp.SameOrigin(&url.URL{Scheme: p.url.Scheme, Host: r.Host}, p.url) && !p.hosts.Has(r.Host):
		return p.wrongHost
	case !strings.HasPrefix(r.URL.Path, p.url.Path):
		return func(*visit) error { return noSuchPage() }
	// Behind a proxy that rewrites Host, the pages' own origin looks foreign.
	case new(http.CrossOriginProtection).Check(r) != nil && r.Header.Get("Origin") != p.url.Scheme+"://"+p.url.Host:
		return func(*visit) error {
			return refuse(http.StatusForbidden, "Sent from another site", "Nothing was changed. Open the page here, and use its own form.")
		}
	default:
		return nil
	}
}

func (p *Pages) wrongHost(v *visit) error {
	p.log.Warn("request refused", "header", "Host", "value", value.Shorten(v.r.Host, 200),
		"fix", "have the proxy pass on the Host of `write.approvals.url`, or add this one to `write.approvals.hosts`")
	return refuse(http.StatusMisdirectedRequest, "Wrong address", "These pages answer only at the address in write.approvals.url. The server's log says more.")
}

func (p *Pages) public(serve page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		v := &visit{w: w, r: r.WithContext(ctx)}
		if err := serve(v); err != nil {
			p.fail(v, err)
		}
	}
}

// signedIn serves only someone with a session, and only forms of that session.
func (p *Pages) signedIn(serve page) http.HandlerFunc {
	return p.public(func(v *visit) error {
		s, err := p.session(v)
		if err != nil {
			return err
		}
		if s == nil {
			return p.turnAway(v)
		}
		conns.Of(v.r.Context()).Trust()
		person, err := p.provider.Caller(s.Claims)
		if err != nil {
			return p.turnAway(v)
		}
		v.person, v.formToken, v.sessionID, v.isOperator = person, s.FormToken, s.id(), p.admitsOperator(v.r.Context(), person)
		if v.r.Method == http.MethodPost {
			if err := cmp.Or(p.readForm(v), p.cookies.outdatePages(v.w)); err != nil {
				return err
			}
		}
		return serve(v)
	})
}

// turnAway answers someone who has no session.
func (p *Pages) turnAway(v *visit) error {
	scheme, _, _ := strings.Cut(v.r.Header.Get("Authorization"), " ")
	switch route := cmp.Or(v.r.URL.EscapedPath(), "/"); {
	case strings.EqualFold(scheme, "Bearer"):
		return refuse(http.StatusForbidden, "Tokens do not open these pages", "A person must open this link in a browser, and sign in there.")
	case v.r.Method == http.MethodGet:
		return p.beginSignIn(v)
	case route == signOutPath:
		return p.leave(v)
	default:
		return refuse(http.StatusForbidden, "Your session has ended", "Nothing was changed. Sign in, and send the form again.").then("Sign in", p.link(route))
	}
}

// admitsOperator admits nobody without a rule, or by one that cannot be evaluated.
func (p *Pages) admitsOperator(ctx context.Context, person tool.Caller) bool {
	if p.operators == nil {
		return false
	}
	holds, err := p.operators.Holds(ctx, value.Object{{Name: "approver", Value: expr.CallerValue(person)}})
	return holds && err == nil
}

func forOperators(serve page) page {
	return func(v *visit) error {
		if !v.isOperator {
			return refuse(http.StatusForbidden, "For operators only", "The rule in write.approvals.operators does not admit you.")
		}
		return serve(v)
	}
}

func (p *Pages) readForm(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "The form is too large", "Nothing was changed. Go back, and shorten the reason.")
	}
	switch sent, route := v.field("csrf"), v.r.URL.EscapedPath(); {
	case err != nil || repeatsField(v.r.PostForm):
		return badForm()
	case !sameToken(deviceOf(sent), deviceOf(v.formToken)):
		return refuse(http.StatusForbidden, "The form is not of this session", "Nothing was changed. Open the page again, and use its own form.").then("See your queue", p.link("/"))
	case route != signOutPath && !sameToken(sent, v.formToken):
		return refuse(http.StatusForbidden, "Someone else has signed in", "Nothing was changed. That page was opened before the person named above signed in.").then("Open it again", p.link(route))
	default:
		return nil
	}
}

func sameToken(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func repeatsField(form url.Values) bool {
	for _, values := range form {
		if len(values) > 1 {
			return true
		}
	}
	return false
}

// field undoes the CRLF that a browser makes of each line break.
func (v *visit) field(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}
