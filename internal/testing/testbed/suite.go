package testbed

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
)

// Suite owns what the tests of one package share. Its zero value is ready:
//
//	var suite testbed.Suite
//	var postgres = testbed.Shared(&suite, testbed.Postgres)
//
//	func TestMain(m *testing.M) {
//		defer suite.Close()
//		m.Run()
//	}
type Suite struct {
	mu       sync.Mutex
	cleanups []func()
}

// Shared returns a function that gives every test the same value. The first
// test to ask calls start, whose cleanups wait for the suite to close. If start
// skips or fails that test, the next one tries again and meets the same end.
func Shared[T any](suite *Suite, start func(testing.TB) T) func(testing.TB) T {
	var (
		mu      sync.Mutex
		started bool
		value   T
	)
	return func(t testing.TB) T {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if !started {
			value = start(suiteTB{TB: t, suite: suite})
			started = true
		}
		return value
	}
}

// Close runs the cleanups, latest first.
func (s *Suite) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// suiteTB reports to one test, but lives as long as the suite.
type suiteTB struct {
	testing.TB
	suite *Suite
}

func (t suiteTB) Cleanup(cleanup func()) {
	t.suite.mu.Lock()
	defer t.suite.mu.Unlock()
	t.suite.cleanups = append(t.suite.cleanups, cleanup)
}

func (t suiteTB) TempDir() string {
	dir, err := os.MkdirTemp("", "postern-suite-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (suiteTB) Context() context.Context { return context.Background() }
