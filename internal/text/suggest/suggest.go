// Package suggest finds the word that a typo was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that word most resembles, whatever its case,
// unless none is close enough to be what was meant. The first of a tie wins.
func Nearest(word string, among []string) (string, bool) {
	nearest, least, found := "", 0, false
	for _, candidate := range among {
		allowed := max(2, len(candidate)/3)
		// Lengths are compared first, so that a huge word costs nothing.
		if len(word) > len(candidate)+allowed || len(word) < len(candidate)-allowed {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		sharesNothing := distance >= max(len(word), len(candidate))
		if distance <= allowed && !sharesNothing && (!found || distance < least) {
			nearest, least, found = candidate, distance, true
		}
	}
	return nearest, found
}
