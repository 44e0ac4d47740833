// Package version names the build.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker: -X github.com/postern-mcp/postern/internal/server/version.release=v1.2.3.
var release string

// String is the release, else the module's version, which `go install` records.
func String() string {
	var module string
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Version
	}
	return cmp.Or(release, module, "(devel)")
}
