// Package cookie keeps sealed values in a browser, for postern-login and the approval pages.
package cookie

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/postern-mcp/postern/internal/secret/keyring"
)

// ErrTooLarge is the error for a value that does not fit in its cookie.
var ErrTooLarge = errors.New("the value is too large for its cookie")

// Jar is the cookies of one site.
type Jar struct {
	Secrets keyring.Ring
	// Prefix begins each cookie's name.
	Prefix string
	Secure bool
}

// Cookie says where one value is kept.
type Cookie struct {
	Name, Path string
	// Label is what the value is sealed for. It opens under no other.
	Label string
	// Lifetime is only advice to the browser. A value that must expire holds its own time.
	Lifetime time.Duration
	// MaxBytes bounds each part. A browser keeps 4,096 bytes of a cookie, with its name.
	MaxBytes int
	// Parts, if set, spreads the value over that many cookies: NAME_0, NAME_1 and so on.
	Parts int
}

// Get opens the cookie into content, and reports whether it could.
func (j Jar) Get(r *http.Request, c Cookie, content any) bool {
	var text string
	for _, name := range j.names(c) {
		if part, err := r.Cookie(name); err == nil {
			text += part.Value
		}
	}
	return j.Secrets.OpenJSON(c.Label, text, content)
}

// Set seals content into the cookie, and returns the size of the sealed value.
func (j Jar) Set(w http.ResponseWriter, c Cookie, content any) (int, error) {
	text, err := j.Secrets.SealJSON(c.Label, content)
	switch {
	case err != nil:
		return 0, err
	case len(text) > max(c.Parts, 1)*c.MaxBytes:
		return 0, ErrTooLarge
	}
	j.write(w, c, text)
	return len(text), nil
}

// Drop removes the cookie.
func (j Jar) Drop(w http.ResponseWriter, c Cookie) { j.write(w, c, "") }

// write removes the parts that the text does not need.
func (j Jar) write(w http.ResponseWriter, c Cookie, text string) {
	for _, name := range j.names(c) {
		size, maxAge := min(len(text), c.MaxBytes), int(c.Lifetime.Seconds())
		if size == 0 {
			maxAge = -1
		}
		http.SetCookie(w, &http.Cookie{
			Name: name, Value: text[:size], Path: c.Path, MaxAge: maxAge,
			HttpOnly: true, Secure: j.Secure, SameSite: http.SameSiteLaxMode,
		})
		text = text[size:]
	}
}

func (j Jar) names(c Cookie) []string {
	if c.Parts == 0 {
		return []string{j.Prefix + c.Name}
	}
	names := make([]string, c.Parts)
	for part := range names {
		names[part] = j.Prefix + c.Name + "_" + strconv.Itoa(part)
	}
	return names
}
