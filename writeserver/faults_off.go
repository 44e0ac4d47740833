//go:build !faults

package writeserver

import "github.com/postern-mcp/postern/writeserver/internal/operation"

// withFaults changes nothing, except in the build that the fault tests run.
func withFaults(o operation.Options) operation.Options { return o }
