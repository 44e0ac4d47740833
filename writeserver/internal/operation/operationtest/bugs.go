package operationtest

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// The chains below put a deliberate bug into the write path from outside, to
// show that the checks of its promises can fail.

// NoChainCheck admits every intent, so that only Redis keeps duplicates apart.
type NoChainCheck struct{ operation.Chain }

// Append implements operation.Chain.
func (c NoChainCheck) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	if guard := entry.Guard; entry.Record.Event == chain.Intent {
		entry.Guard = func(ctx context.Context, view chain.View, record *chain.Record) error {
			return guard(ctx, blindView{view}, record)
		}
	}
	return c.Chain.Append(ctx, entry)
}

// blindView shows no earlier call.
type blindView struct{ chain.View }

func (v blindView) Marked(ctx context.Context, mark string) iter.Seq2[chain.Record, error] {
	if kind, _, _ := strings.Cut(mark, ":"); slices.Contains([]string{"op", "key", "call", "done", "repeat", "lock"}, kind) {
		return func(func(chain.Record, error) bool) {}
	}
	return v.View.Marked(ctx, mark)
}

// EffectBeforeIntent puts off each intent until its outcome comes.
type EffectBeforeIntent struct {
	operation.Chain
	putOff sync.Map
}

// Append implements operation.Chain.
func (c *EffectBeforeIntent) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	if record := entry.Record; record.Event == chain.Intent {
		view, err := c.View(ctx, entry.Reads...)
		if record.Time = time.Now(); err == nil {
			err = entry.Guard(ctx, view, &record)
		}
		if err == nil {
			c.putOff.Store(record.OperationID, chain.Entry{Record: record})
		}
		return record, err
	}
	if intent, found := c.putOff.LoadAndDelete(entry.Record.OperationID); found {
		if _, err := c.Chain.Append(ctx, intent.(chain.Entry)); err != nil {
			return chain.Record{}, err
		}
	}
	return c.Chain.Append(ctx, entry)
}

// TakenUpTwice hides from a task's later intent that another replica has just recorded one.
type TakenUpTwice struct{ operation.Chain }

// Append implements operation.Chain.
func (c TakenUpTwice) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	if guard := entry.Guard; entry.Record.Event == chain.Intent && entry.Record.Tool == "" {
		entry.Guard = func(ctx context.Context, view chain.View, record *chain.Record) error {
			return guard(ctx, withoutIntents{view}, record)
		}
	}
	return c.Chain.Append(ctx, entry)
}

type withoutIntents struct{ chain.View }

func (v withoutIntents) Marked(ctx context.Context, mark string) iter.Seq2[chain.Record, error] {
	return func(yield func(chain.Record, error) bool) {
		for record, err := range v.View.Marked(ctx, mark) {
			if record.Event != chain.Intent && !yield(record, err) {
				return
			}
		}
	}
}

// NoReplies gives whoever takes up a task none of the replies that it kept.
type NoReplies struct{ operation.Chain }

// Load implements operation.Chain.
func (c NoReplies) Load(ctx context.Context, record *chain.Record, parts ...chain.Part) error {
	err := c.Chain.Load(ctx, record, parts...)
	record.Brief = nil
	return err
}
