package http

import (
	"bytes"
	"encoding/base64"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
)

// pictures are the types that models take. A client may fail a whole conversation on an image of another.
var pictures = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// binaryContent makes a block of an image, a sound or any other file.
func (r *Request) binaryContent(body []byte, contentType string) (value.List, error) {
	if !bytes.Equal(r.presented.Redact(body), body) {
		return nil, r.unreadable("is binary, and holds the credential")
	}
	if err := admission.Hold(r.Context(), 3*len(body)); err != nil {
		return nil, err
	}
	sniffed, data := http.DetectContentType(body), base64.StdEncoding.EncodeToString(body)
	mediaType, _, err := mime.ParseMediaType(r.redact(contentType))
	if err != nil || mediaType == "application/octet-stream" {
		mediaType, _, _ = strings.Cut(sniffed, ";")
	}
	switch {
	case slices.Contains(pictures, sniffed):
		return value.List{value.Texts("type", "image", "data", data, "mimeType", sniffed)}, nil
	case strings.HasPrefix(mediaType, "audio/"):
		return value.List{value.Texts("type", "audio", "data", data, "mimeType", mediaType)}, nil
	default:
		// The request's own URL may hold a secret.
		return value.List{value.Texts("type", "resource").With("resource", value.Texts("uri", "urn:postern:reply", "mimeType", mediaType, "blob", data))}, nil
	}
}
