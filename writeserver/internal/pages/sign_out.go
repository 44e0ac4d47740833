package pages

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
)

const signOutPath = "/sign-out"

// signedOutMark finds the record that ended a session. The chain holds it, since
// every replica reads that, and Redis may forget.
func signedOutMark(sessionID string) string {
	return fmt.Sprintf("signed-out:%x", sha256.Sum256([]byte(sessionID)))
}

// session returns the visitor's session, or nil if they have none or it has ended.
func (p *Pages) session(v *visit) (*session, error) {
	s, ok := p.cookies.session(v.r, time.Now())
	if !ok {
		return nil, nil
	}
	mark := signedOutMark(s.id())
	view, err := p.chain.View(v.r.Context(), mark)
	if err != nil {
		return nil, err
	}
	if ended, err := chain.Newest(v.r.Context(), view, mark); ended != nil || err != nil {
		return nil, err
	}
	return &s, nil
}

// signOut leaves the cookie alone if the chain fails, so that the person can try again.
func (p *Pages) signOut(v *visit) error {
	record := chain.Record{Event: chain.SignedOut, Caller: recorded(v.person), Marks: []string{signedOutMark(v.sessionID)}}
	record.KeepSeconds = chain.Seconds(config.SessionLifetime)
	if _, err := p.chain.Append(v.r.Context(), chain.Entry{Record: record}); err != nil {
		return err
	}
	return p.leave(v)
}

// leave marks the browser, or Back would sign the person in again at a provider that remembers them.
func (p *Pages) leave(v *visit) error {
	d, _ := p.cookies.device(v.r)
	d.SignedOut = true
	if err := p.cookies.keepDevice(v.w, d); err != nil {
		return err
	}
	p.cookies.dropSession(v.w)
	return p.redirect(v, "/signed-out")
}

func (p *Pages) showSignedOut(v *visit) error {
	switch s, err := p.session(v); {
	case err != nil:
		return err
	case s != nil:
		return p.redirect(v, "/")
	}
	return p.tell(v, &statement{
		Status: http.StatusOK, Title: "You are signed out", Text: "You may still be signed in at your login provider.",
		Action: "Sign in", Link: p.link("/sign-in"),
	})
}
