package oidc

import (
	"regexp"
	"strings"
)

var (
	// challengePart is a scheme, or a parameter with its value (RFC 9110, section 11.6.1).
	challengePart = regexp.MustCompile(`([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*)))?`)
	quotedPair    = regexp.MustCompile(`\\(.)`)
)

// BearerChallenge returns the parameters of the Bearer challenge among
// WWW-Authenticate headers, or nil if there is none.
func BearerChallenge(headers []string) map[string]string {
	var parameters map[string]string
	for _, part := range challengePart.FindAllStringSubmatch(strings.Join(headers, ", "), -1) {
		name, isScheme := strings.ToLower(part[1]), part[2] == ""
		switch {
		case isScheme && parameters != nil:
			return parameters
		case isScheme && name == "bearer":
			parameters = map[string]string{}
		case parameters != nil:
			parameters[name] = quotedPair.ReplaceAllString(part[3], "$1") + part[4]
		}
	}
	return parameters
}
