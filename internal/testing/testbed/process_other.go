//go:build !linux

package testbed

import (
	"os/exec"
	"syscall"
)

// Only Linux can signal a process when its parent dies.
func signalWhenOrphaned(*exec.Cmd, syscall.Signal) {}

// Tests run as root only in Linux containers.
func dropRoot(*exec.Cmd, string) error { return nil }
