package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// erasureLength is how many of the records that were found one erasure takes, with those that share their parts.
const erasureLength = 100

var errMovedOn = errors.New("an operation or a request gained a record")

// EraseOptions says whose records to erase: those About a customer, or those of a Caller.
type EraseOptions struct {
	About About
	// Caller is a subject, or an email address in any letter case.
	Caller string
	// Reason is recorded, and so is By unless that is the Caller.
	Reason string
	By     Caller
	// DryRun changes nothing, and works on a read-only chain.
	DryRun bool
}

// EraseReport says what an erasure removed, or in a dry run would remove, and what it left.
type EraseReport struct {
	// Records lost their parts. Operations is how many writes are among them.
	Records    int64 `json:"records"`
	Operations int64 `json:"operations"`
	// OpenOperations and WaitingRequests keep their records whole, since a write may yet need them.
	OpenOperations  []string `json:"open_operations,omitempty"`
	WaitingRequests []string `json:"waiting_requests,omitempty"`
	// Format1 counts the caller's records in format 1, which have no parts.
	Format1 int64 `json:"format_1_records,omitzero"`
	// Format1Unsearched is set if the chain begins with such records, which no About can find.
	Format1Unsearched bool `json:"format_1_unsearched,omitzero"`
}

// Writes is what an erasure needs of the write path.
type Writes struct {
	// Waits reports whether a request for approval, given by its newest record, may yet lead to a write.
	Waits func(ctx context.Context, view View, newest Record) (bool, error)
	// Forget deletes what is kept of these operations outside the chain.
	Forget func(ctx context.Context, operationIDs []string) error
}

// Erase deletes every part of the records that the options select, as far as the
// present head, and the copies in the search columns and the index. Each [Erasure]
// record commits with its deletions, so Erase may be interrupted and run again
// while replicas write. The chain's login must be able to DELETE.
func (c *Chain) Erase(ctx context.Context, options EraseOptions, writes Writes) (EraseReport, error) {
	e := &eraser{EraseOptions: options, chain: c, writes: writes, done: partSet{}}
	if err := e.check(ctx); err != nil {
		return EraseReport{}, fmt.Errorf("nothing was erased: %w", err)
	}
	err := e.run(ctx)
	if err != nil && !options.DryRun {
		err = fmt.Errorf("the erasure stopped after %d records, and may be run again: %w", e.report.Records, err)
	}
	return e.report, err
}

type eraser struct {
	EraseOptions
	chain  *Chain
	writes Writes
	report EraseReport
	// done has the records that were erased, under no part's name.
	done partSet
}

func (e *eraser) check(ctx context.Context) error {
	switch {
	case (e.About == About{}) == (e.Caller == ""):
		return errors.New("an erasure is of either one customer or one caller")
	case strings.TrimSpace(e.Reason) == "":
		return errors.New("an erasure needs a reason")
	case !e.DryRun && e.chain.writer == nil:
		return errReadOnly
	}
	if err := cmp.Or(e.leaveOut(e.About.Value, e.Caller), e.chain.Ping(ctx)); err != nil || e.DryRun {
		return err
	}
	none := erasurePlan{parts: map[Part][]int64{CallerPart: {0}}, keys: map[string][]int64{aboutKeyPrefix: {0}}, seqs: []int64{0}}
	if err := e.chain.store.remove(ctx, func(tx *transaction) error { return tx.exec(ctx, none.statements()) }); err != nil {
		return fmt.Errorf("erasing needs a login that may DELETE from the chain's tables, and UPDATE the columns subject and email: %w", err)
	}
	return nil
}

// leaveOut keeps the names of whom it erases out of the erasure's own record.
func (e *eraser) leaveOut(names ...string) error {
	for _, name := range names {
		if name == "" {
			continue
		}
		if quotes(e.Reason, name) {
			return errors.New("the reason names whom it erases, and would stay in the chain; give the number of a ticket, for example")
		}
		if quotes(e.By.Subject, name) || quotes(e.By.Email, name) {
			e.By = Caller{}
		}
	}
	return nil
}

// quotes looks for a name as a whole word, so that the customer 7 is not in "ticket 1742".
func quotes(text, name string) bool {
	return regexp.MustCompile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(recorded(name)) + `($|[^\pL\pN])`).MatchString(text)
}

func (e *eraser) run(ctx context.Context) error {
	var found []Record
	for r, err := range e.chain.SearchParts(ctx, Filter{About: e.About, Caller: e.Caller, OldestFirst: true}) {
		if err != nil {
			return err
		}
		if r.Version == 1 {
			e.report.Format1++
		} else if found = append(found, r); len(found) == erasureLength {
			if err := e.erase(ctx, found); err != nil {
				return err
			}
			found = nil
		}
	}
	if err := e.erase(ctx, found); err != nil {
		return err
	}
	if e.Caller == "" {
		for first, err := range e.chain.SearchParts(ctx, Filter{OldestFirst: true, Limit: 1}) {
			if err != nil {
				return err
			}
			e.report.Format1Unsearched = first.Version == 1
		}
	}
	if e.DryRun {
		return nil
	}
	// An interrupted prune leaves parts that no record leads to.
	s := e.chain.store
	if err := s.removeUnusedParts(ctx); err != nil || s.dropCopies == nil {
		return err
	}
	// Also if nothing was found, since the run before may have stopped just here.
	return s.dropCopies(ctx, s)
}

// erase plans without the lock, and plans again if under the lock it finds that out of date.
func (e *eraser) erase(ctx context.Context, found []Record) error {
	p, err := e.plan(ctx, found)
	if err == nil && len(p.seqs) > 0 && !e.DryRun {
		err = e.carryOut(ctx, p)
	}
	if errors.Is(err, errMovedOn) {
		return e.erase(ctx, found)
	}
	if err != nil {
		return err
	}
	for _, seq := range p.seqs {
		e.done.add(partKey{seq: seq})
	}
	r := &e.report
	r.Records, r.Operations = r.Records+int64(len(p.seqs)), r.Operations+int64(len(p.operations))
	r.OpenOperations, r.WaitingRequests = union(r.OpenOperations, p.open), union(r.WaitingRequests, p.waiting)
	return nil
}

func union[T cmp.Ordered](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func (e *eraser) carryOut(ctx context.Context, p erasurePlan) error {
	// This comes first: once the records are erased, no second run could find their operations.
	if err := e.writes.Forget(ctx, p.operations); err != nil {
		return err
	}
	_, err := e.chain.Append(ctx, Entry{
		Record:  Record{Event: Erasure, Erased: p.parts, Caller: e.By, Reason: e.Reason},
		Reads:   slices.Collect(maps.Keys(p.newest)),
		Guard:   p.stillHolds,
		removes: p.statements(),
	})
	return err
}
