//go:build unix

package mcp

import (
	"os"
	"syscall"
)

// signalFamily signals the child's process group, which holds what it started.
func signalFamily(child *os.Process, signal syscall.Signal) {
	_ = syscall.Kill(-child.Pid, signal) // The group may be gone.
}
