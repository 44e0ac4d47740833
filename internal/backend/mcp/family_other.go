//go:build !unix

package mcp

import (
	"os"
	"os/exec"
	"syscall"
)

func startTied(cmd *exec.Cmd) (untie func(), err error) { return func() {}, cmd.Start() }

// signalFamily reaches the child alone, since there are no process groups to signal.
func signalFamily(child *os.Process, _ syscall.Signal) {
	_ = child.Kill() // It may be gone.
}
