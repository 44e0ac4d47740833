package http

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// CutOffError is for a body that did not all arrive.
type CutOffError struct{ error }

func (c CutOffError) Unwrap() error { return c.error }

// read returns the body. net/http has undone gzip by now, so the limit holds for what the body unpacks to.
func (r *Request) read(response *http.Response) ([]byte, error) {
	most := r.limits.ReplyBytes
	if response.ContentLength > int64(most) && r.Method != http.MethodHead {
		return nil, r.tooLarge()
	}
	raw, err := io.ReadAll(admission.Reader(r.Context(), io.LimitReader(response.Body, int64(most)+1)))
	if refusal, ok := errors.AsType[*tool.Error](err); ok {
		return nil, refusal
	}
	switch coding := response.Header.Get("Content-Encoding"); {
	case err != nil:
		return nil, CutOffError{r.Unanswered(err)}
	case len(raw) > most:
		return nil, r.tooLarge()
	case len(raw) > 0 && isCompression(coding):
		return nil, r.unreadable("is compressed in a way that was not asked for")
	}
	return raw, nil
}

// admit refuses a decoded body that cannot be parsed.
func (r *Request) admit(text []byte, isText bool) error {
	switch {
	case !isText:
		return r.unreadable("is not text")
	case len(text) > r.limits.ReplyBytes:
		return r.tooLarge()
	default:
		return admission.Hold(r.Context(), admission.Parsed(text))
	}
}

// isCompression lets pass the servers that put a charset in Content-Encoding.
func isCompression(coding string) bool {
	coding = strings.ToLower(coding)
	return coding != "" && coding != "identity" && coding != "utf-8" && coding != "utf8"
}

// decode goes by the byte order mark, then the charset, then UTF-8. It reports
// false for binary data. In what is declared as text, a stray byte becomes U+FFFD.
func decode(raw []byte, contentType string) ([]byte, bool) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	charset, err := htmlindex.Get(parameters["charset"])
	var text []byte
	if err != nil || charset == unicode.UTF8 || charset == encoding.Replacement {
		text, err = textfile.Bytes(raw), nil
	} else {
		text, _, err = transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), raw)
	}
	switch {
	case err != nil || bytes.IndexByte(text, 0) >= 0:
		return nil, false
	case utf8.Valid(text):
		return text, true
	default:
		textual := strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
		return bytes.ToValidUTF8(text, []byte("\uFFFD")), textual
	}
}

// isPlainText leaves out broken JSON, and the page that a proxy or a login puts in place of an API's reply.
func isPlainText(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return !strings.HasSuffix(mediaType, "json") && !strings.Contains(mediaType, "html")
}

// parse ignores the Content-Type, which many APIs get wrong.
func (r *Request) parse(text []byte) (value.Value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	body, err := value.ParseReply(text, r.limits)
	if refused, ok := errors.AsType[*value.ParseError](err); ok {
		if refused.OverLimit {
			return nil, r.unreadable(refused.Reason)
		}
		return nil, r.unreadable("is not valid JSON")
	}
	return body, err
}
