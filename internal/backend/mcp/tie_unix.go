//go:build unix && !linux

package mcp

import (
	"os/exec"
	"syscall"
)

// startTied starts cmd in a process group of its own. If the server is killed,
// the child sees only that its input has closed.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() {}, cmd.Start()
}
