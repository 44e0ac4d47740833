package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/secret/cookie"
)

// accountsPath is the page on which a person sees their accounts and their sign-ins.
const accountsPath = "/accounts"

// visitor is the cookie of someone who has signed in to that page.
type visitor struct {
	Subject   string    `json:"subject"`
	Name      string    `json:"name"`
	Epoch     string    `json:"epoch,omitzero"`
	FormToken string    `json:"form_token"`
	Expires   time.Time `json:"expires"`
}

var visitorCookie = cookie.Cookie{Name: "visitor", Path: "/", Label: label("visitor"), Lifetime: 2 * stepLifetime, MaxBytes: maxCookieBytes}

// pageError is shown under its own title, with the way back to that page.
type pageError struct {
	error
	title string
}

func (e pageError) Unwrap() error { return e.error }

// admitVisitor ends a sign-in that the page itself began.
func (s *Server) admitVisitor(w http.ResponseWriter, in signIn) error {
	who := visitor{in.Person.Subject, cmp.Or(in.Person.verifiedEmail(), in.Person.Subject), in.Epoch, rand.Text(), s.now().Add(visitorCookie.Lifetime)}
	if _, err := s.visitors.Set(w, visitorCookie, who); err != nil {
		return err
	}
	redirect(w, s.link(in.Request.Page))
	return nil
}

func (s *Server) accounts(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	afresh := query.Has("afresh")
	query.Del("afresh")
	here := accountsPath + "?" + query.Encode()
	var who visitor
	err := errGone
	if s.visitors.Get(r, visitorCookie, &who) && s.now().Before(who.Expires) && !afresh {
		err = s.store.checkEpoch(r.Context(), who.Subject, who.Epoch)
	}
	switch {
	case errors.Is(err, errGone):
		return s.depart(w, r, request{Page: here, Afresh: afresh})
	case err != nil:
		return err
	case query.Has("for") && !slices.Contains(s.sealer.ring.Digests(linkPurpose, who.Subject), query.Get("for")):
		return render(w, http.StatusForbidden, "notice", noticePage{
			Title: "This link is for someone else", Text: "You are signed in as " + who.Name + ", and nothing was connected. If the link is yours, sign in as you did in your application.",
			Way: way{Again: s.link(here + "&afresh"), Label: "Sign in as someone else"},
		})
	case r.Method == http.MethodGet:
		return s.showAccounts(w, r, who)
	case subtle.ConstantTimeCompare([]byte(r.PostFormValue("csrf")), []byte(who.FormToken)) != 1:
		return pageError{refuse("invalid_request", "the page was out of date").with(http.StatusForbidden, nil), "Nothing was changed"}
	default:
		return s.changeAccounts(w, r, who)
	}
}

func (s *Server) changeAccounts(w http.ResponseWriter, r *http.Request, who visitor) (err error) {
	ctx, form := r.Context(), r.PostForm
	if p, offered := s.resources.place(form.Get("connect")); offered {
		return s.beginConnecting(w, r, who, p)
	}
	switch {
	case form.Has("disconnect"):
		if err = s.store.remove(ctx, connectionEntry(who.Subject, form.Get("disconnect"))); err == nil {
			s.log.InfoContext(ctx, "account disconnected", "subject", who.Subject, "account", form.Get("disconnect"))
		}
	case form.Has("end"):
		var in signIn
		if in, err = s.store.load(ctx, form.Get("end"), s.now()); err == nil && in.Person.Subject == who.Subject {
			err = s.end(ctx, in, byPerson)
		}
	case form.Has("end_all"):
		if _, err = SignOut(ctx, s.opts.Redis, who.Subject); err == nil {
			s.log.InfoContext(ctx, "signed out everywhere", "subject", who.Subject)
			return render(w, http.StatusOK, "notice", noticePage{Title: "You are signed out everywhere", Text: "No account is connected, and each application must sign in again within minutes."})
		}
	}
	if err != nil && !errors.Is(err, errGone) {
		return pageError{err, "That did not go through"}
	}
	redirect(w, s.link(accountsPath))
	return nil
}

type accountsPage struct {
	Person, FormToken string
	Accounts          []accountRow
	SignIns           []signInRow
	// Asked is the account that a link is for, and Connected the one that has just been connected.
	Asked, Connected *accountRow
}

type accountRow struct {
	ID, Name string
	Write    bool
	Scopes   []string
	// Since is zero if it is not connected. BySignIn says that it need not be.
	Since    time.Time
	BySignIn bool
	// Refused is a connection that is kept though its provider refused it, and so may work again.
	Refused bool
}

type signInRow struct {
	ID, Client    string
	Write, Listed bool
	Return        destination
	Used          time.Time
}

func (s *Server) showAccounts(w http.ResponseWriter, r *http.Request, who visitor) error {
	signIns, err := s.store.signInsOf(r.Context(), who.Subject, s.now())
	if err != nil {
		return err
	}
	signIns = slices.DeleteFunc(signIns, func(in signIn) bool { return !in.refreshable() })
	page := accountsPage{Person: who.Name, FormToken: who.FormToken}
	for _, in := range signIns {
		resource, _ := s.resources.find(in.Request.Resource)
		page.SignIns = append(page.SignIns, signInRow{
			ID: in.id, Client: cmp.Or(in.Request.ClientName, in.Request.Client), Write: resource.Write,
			Listed: s.isListed(in.Request.Client), Return: destinationOf(in.Request.RedirectURI), Used: in.Vouched,
		})
	}
	for _, p := range s.resources.places() {
		row, err := s.accountRow(r.Context(), who.Subject, p, signIns)
		if err != nil {
			return err
		}
		page.Accounts = append(page.Accounts, row)
		if query := r.URL.Query(); query.Get("connect") == row.ID {
			page.Asked = &row
		} else if query.Get("connected") == row.ID && !row.Since.IsZero() {
			page.Connected = &row
		}
	}
	if page.Asked != nil {
		return render(w, http.StatusOK, "connect", page)
	}
	return render(w, http.StatusOK, "accounts", page)
}

func (s *Server) accountRow(ctx context.Context, subject string, p place, signIns []signIn) (accountRow, error) {
	row := accountRow{ID: p.id(), Name: p.title(), Write: p.resource.Write, Scopes: p.Scopes}
	row.BySignIn = p.OfSession != nil && slices.ContainsFunc(signIns, func(in signIn) bool {
		return in.Request.Resource == p.resource.URL && p.OfSession(in.Session).Token != ""
	})
	c, err := s.store.connection(ctx, subject, p, s.now())
	if errors.Is(err, errGone) {
		return row, nil
	}
	if row.Refused = c.Access.Token == ""; !row.Refused {
		row.Since = c.Made
	}
	return row, err
}
