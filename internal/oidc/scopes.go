package oidc

import "slices"

// Offline is the scope that asks for a refresh token (OpenID Connect Core, section 11).
const Offline = "offline_access"

// SplitScopes returns the scopes that are among the others, and those that are not, each in its order.
func SplitScopes(scopes, others []string) (among, rest []string) {
	set := make(map[string]bool, len(others))
	for _, scope := range others {
		set[scope] = true
	}
	for _, scope := range scopes {
		if set[scope] {
			among = append(among, scope)
		} else {
			rest = append(rest, scope)
		}
	}
	return among, rest
}

// WithOffline adds the scope Offline, where the provider has it.
func (m Metadata) WithOffline(scopes []string) []string {
	if !slices.Contains(m.Scopes, Offline) || slices.Contains(scopes, Offline) {
		return scopes
	}
	return slices.Sorted(slices.Values(append([]string{Offline}, scopes...)))
}
