//go:build !faults

// Package fault lets tests stop the write path at its boundaries. Only a build
// with the tag `faults` can do so: in any other, At is empty.
package fault

// At marks a boundary of the write path.
func At(string) {}

// In marks a boundary that one operation has reached.
func In(_, _ string) {}
