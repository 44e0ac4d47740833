// Package wait sleeps for as long as a context lets it.
package wait

import (
	"context"
	"time"
)

// For reports whether ctx outlived the pause.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
