package sqldb

import (
	"context"
	"reflect"

	sqlite3 "modernc.org/sqlite/lib"
)

// The driver heeds a context only until a statement's first row, so a search
// for the second could outlast any deadline. It offers no interrupt of its
// own, and so this file calls SQLite's.

// sqliteHandle reads the connection's sqlite3 pointer, or returns 0 if the
// driver no longer keeps it there.
func sqliteHandle(wire sqliteWire) uintptr {
	fields := reflect.Indirect(reflect.ValueOf(wire))
	if fields.Kind() != reflect.Struct {
		return 0
	}
	handle := fields.FieldByName("db")
	if handle.Kind() != reflect.Uintptr {
		return 0
	}
	return uintptr(handle.Uint())
}

// interruptible runs f, and stops its statement when ctx ends.
func (c *sqliteConn) interruptible(ctx context.Context, f func() error) error {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		sqlite3.Xsqlite3_interrupt(nil, c.handle) // It only sets a flag, from any thread.
	})
	err := f()
	if !stop() {
		<-interrupted // The handle must not be used after the connection closes.
		return ctx.Err()
	}
	return err
}
