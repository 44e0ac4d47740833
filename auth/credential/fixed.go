package credential

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/tool"
)

// Header is a secret in a header of the API's choosing, such as X-Api-Key.
type Header struct {
	Name  string
	Value Source
}

// Basic is HTTP Basic authentication. Password may be nil, for an API that
// takes its key as the user.
type Basic struct{ User, Password Source }

type bearer Source

func (b bearer) check() error { return errorOf(b.read()) }
func (h Header) check() error { return errorOf(h.read()) }
func (b Basic) check() error  { return errorOf(b.read()) }

func (b bearer) obtain(context.Context, tool.Caller) (material, error) { return usable(b.read()) }
func (h Header) obtain(context.Context, tool.Caller) (material, error) { return usable(h.read()) }
func (b Basic) obtain(context.Context, tool.Caller) (material, error)  { return usable(b.read()) }

func errorOf(_ material, err error) error { return err }

func usable(p material, err error) (material, error) {
	if err != nil {
		return material{}, unusable(err)
	}
	return p, nil
}

func (b bearer) read() (material, error) {
	token, err := Source(b).line("bearer", notHeaderText)
	return bearerMaterial(token), err
}

func bearerMaterial(token string) material {
	return material{name: "Authorization", value: "Bearer " + token, secrets: []string{token}}
}

func (h Header) read() (material, error) {
	if err := checkHeaderName(h.Name); err != nil {
		return material{}, err
	}
	text, err := h.Value.line("header.value", notHeaderText)
	return material{name: h.Name, value: text, secrets: secretsIn(h.Name, text)}, err
}

// secretsIn returns a header's value, and the parts of it that are secrets
// without the rest: the last word of "Token abc", and each cookie's value.
func secretsIn(name, text string) []string {
	secrets := []string{text, text[strings.LastIndexByte(text, ' ')+1:]}
	if strings.EqualFold(name, "Cookie") {
		cookies, _ := http.ParseCookie(text) // What is no list of cookies is hidden whole.
		for _, cookie := range cookies {
			secrets = append(secrets, cookie.Value)
		}
	}
	return secrets
}

// shortestKey is the length from which a user name is taken for an API key.
const shortestKey = 16

func (b Basic) read() (material, error) {
	user, err := b.User.line("basic.user", unicode.IsControl)
	if err != nil {
		return material{}, err
	}
	if strings.Contains(user, ":") {
		return material{}, errors.New("basic.user holds a colon, which would end it early; put what follows the colon in basic.password")
	}
	var password string
	if b.Password != nil {
		if password, err = b.Password(); err != nil {
			return material{}, fmt.Errorf("basic.password: %w", err)
		}
	}
	if err := checkLine("basic.password", password, unicode.IsControl); err != nil {
		return material{}, err
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	secrets := []string{encoded, password}
	if password == "" || (len(user) >= shortestKey && !strings.Contains(user, "@")) {
		secrets = append(secrets, user)
	}
	return material{name: "Authorization", value: "Basic " + encoded, secrets: secrets}, nil
}

// read returns the value of a setting that must have one. key names it in errors.
func (s Source) read(key string) (string, error) {
	if s == nil {
		return "", fmt.Errorf("%s is missing; add it", key)
	}
	text, err := s()
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	if text == "" {
		return "", fmt.Errorf("%s is empty; give it a value", key)
	}
	return text, nil
}

// line is read for a value in which the bad characters cannot be sent.
func (s Source) line(key string, bad func(rune) bool) (string, error) {
	text, err := s.read(key)
	if err != nil {
		return "", err
	}
	return text, checkLine(key, text, bad)
}

func checkLine(key, text string, bad func(rune) bool) error {
	at := strings.IndexFunc(text, bad)
	switch {
	case at < 0:
		return nil
	case text[at] == '\n' || text[at] == '\r':
		return fmt.Errorf("%s has a line break at byte %d, which a header cannot carry; put the value alone on one line", key, at+1)
	default:
		return fmt.Errorf("%s has a character at byte %d that a header cannot carry; copy the value again, as plain text", key, at+1)
	}
}

func notHeaderText(r rune) bool { return r < ' ' || r > '~' }

// checkHeaderName follows RFC 9110, section 5.1. It does not quote a bad name,
// which may be a whole header line with its secret.
func checkHeaderName(name string) error {
	notToken := func(r rune) bool { return notHeaderText(r) || strings.ContainsRune(` "(),/:;<=>?@[\]{}`, r) }
	if name == "" || strings.ContainsFunc(name, notToken) {
		return errors.New("header.name is not a header's name; write one such as X-Api-Key, with no colon or space")
	}
	switch http.CanonicalHeaderKey(name) {
	case "Host", "Connection", "Content-Length", "Transfer-Encoding", "Trailer", "Te", "Upgrade":
		return fmt.Errorf("header.name is %s, which belongs to HTTP itself; name the header that the API reads its key from", name)
	default:
		return nil
	}
}
