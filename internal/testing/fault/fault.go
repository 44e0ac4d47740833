//go:build !faults

// Package fault lets tests stop the write path at its boundaries, and break it
// on purpose to show that their checks can fail. Only a build with the tag
// `faults` can do either: in any other these functions are empty.
package fault

// At marks a boundary of the write path.
func At(string) {}

// On reports whether a deliberate bug is switched on.
func On(Bug) bool { return false }
