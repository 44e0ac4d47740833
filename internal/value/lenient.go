package value

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient is the options for JSON that Postern passes on or picks a member from,
// such as an issuer's. Unlike [Parse] they take a repeated name and invalid
// UTF-8. They also sort a map's names, so that one value has one encoding.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
