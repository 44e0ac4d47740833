//go:build faults

// Package fault obeys one variable in this build.
//
// POSTERN_FAULT_DIR names a folder. When a file named kill-POINT or stop-POINT
// appears there, the first process to reach that point removes the file, and
// sends itself SIGKILL or SIGSTOP. Its last log line then names the point.
package fault

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// At marks a boundary of the write path.
func At(point string) {
	dir := os.Getenv("POSTERN_FAULT_DIR")
	for action, signal := range map[string]syscall.Signal{"kill-": syscall.SIGKILL, "stop-": syscall.SIGSTOP} {
		if dir != "" && os.Remove(filepath.Join(dir, action+point)) == nil {
			slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("a fault fired", "point", point, "micros", time.Now().UnixMicro())
			_ = syscall.Kill(os.Getpid(), signal)
			// The signal may reach this thread late, and it must not pass the point meanwhile.
			time.Sleep(100 * time.Millisecond)
		}
	}
}

var labels sync.Map

// Label gives each boundary that the operation reaches from now on a second point, LABEL-POINT.
func Label(operationID, label string) { labels.Store(operationID, label) }

// In marks a boundary that one operation has reached.
func In(operationID, point string) {
	At(point)
	if label, found := labels.Load(operationID); found {
		At(label.(string) + "-" + point)
	}
}
