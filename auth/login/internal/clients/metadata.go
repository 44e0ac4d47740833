package clients

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

const (
	maxMetadataBytes = 16 << 10
	maxNameRunes     = 80
)

// metadata is what Postern uses of RFC 7591, section 2. Other fields are
// ignored, as that section asks: no logo or link of a client is ever shown.
type metadata struct {
	ID            string         `json:"client_id,omitempty"`
	Secret        string         `json:"client_secret,omitempty"`
	Name          string         `json:"client_name,omitempty"`
	RedirectURIs  []string       `json:"redirect_uris"`
	GrantTypes    []string       `json:"grant_types"`
	ResponseTypes []string       `json:"response_types"`
	Method        string         `json:"token_endpoint_auth_method"`
	Methods       []string       `json:"token_endpoint_auth_methods_supported,omitempty"`
	KeysURL       string         `json:"jwks_uri,omitempty"`
	Keys          jsontext.Value `json:"jwks,omitempty"`
}

// decodeMetadata refuses a repeated field, and tells names apart by their case.
func decodeMetadata(body []byte) (metadata, error) {
	var m metadata
	if err := json.Unmarshal(textfile.Bytes(body), &m); err != nil {
		if wrong, is := errors.AsType[*json.SemanticError](err); is && wrong.JSONPointer != "" {
			return metadata{}, fmt.Errorf("%s has the wrong type", wrong.JSONPointer[1:])
		}
		return metadata{}, errors.New("the metadata must be one JSON object, with no field repeated")
	}
	if m.Keys.Kind() == 'n' {
		m.Keys = nil
	}
	return m, nil
}

// checkFlow passes over grants that Postern lacks, since clients list all that they can do.
func (m metadata) checkFlow() error {
	if len(m.GrantTypes) > 0 && !slices.Contains(m.GrantTypes, "authorization_code") {
		return errors.New("grant_types must include authorization_code")
	}
	if len(m.ResponseTypes) > 0 && !slices.Contains(m.ResponseTypes, "code") {
		return errors.New("response_types must include code")
	}
	return checkRedirects(m.RedirectURIs)
}

// offered returns the ways in which the client can authenticate, its favourite first.
func (m metadata) offered(byDefault string) []string {
	if m.Method == "" && len(m.Methods) > 0 {
		return m.Methods
	}
	return append([]string{cmp.Or(m.Method, byDefault)}, m.Methods...)
}

// displayName makes one short line, free of characters that hide or reorder text.
func displayName(name, otherwise string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, name)
	line := []rune(cmp.Or(strings.Join(strings.Fields(visible), " "), otherwise))
	if len(line) > maxNameRunes {
		return string(line[:maxNameRunes-1]) + "…"
	}
	return string(line)
}
