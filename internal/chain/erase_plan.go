package chain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// erasurePlan is what one erasure record takes with it.
type erasurePlan struct {
	// seqs are the records, parts where their parts are stored, and keys their rows in the index.
	seqs  []int64
	parts map[Part][]int64
	keys  map[string][]int64
	// operations are those of the records.
	operations []string
	// open and waiting are the operations and the requests that were passed over.
	open, waiting []string
	// newest numbers the last record of each mark that the plan rests on, or is 0.
	newest map[string]int64
}

// planner reads the records of each operation and request once.
type planner struct {
	erasurePlan
	*eraser
	view     View
	families map[string][]Record
}

func (e *eraser) plan(ctx context.Context, found []Record) (erasurePlan, error) {
	v, err := e.chain.View(ctx)
	if err != nil {
		return erasurePlan{}, err
	}
	v.(*view).pruned = 0 // What a prune has yet to delete shares parts too.
	p := &planner{eraser: e, view: v, families: map[string][]Record{}}
	p.parts, p.keys, p.newest = map[Part][]int64{}, map[string][]int64{}, map[string]int64{}
	for _, r := range found {
		if err := p.consider(ctx, r); err != nil {
			return erasurePlan{}, err
		}
	}
	for name, seqs := range p.parts {
		p.parts[name] = union(seqs)
	}
	p.operations = union(p.operations)
	return p.erasurePlan, nil
}

// consider takes a record with all that share its caller or its about, since
// their rows in the index cannot be told once the part has gone.
func (p *planner) consider(ctx context.Context, r Record) error {
	if p.done.has(partKey{seq: r.Seq}) || slices.Contains(p.seqs, r.Seq) {
		return nil
	}
	family, needed, err := p.familyOf(ctx, r)
	if err != nil || needed {
		return err
	}
	if err := p.chain.Load(ctx, &r, copiedParts...); err != nil {
		return err
	}
	entries := r.Abouts()
	if p.Caller != "" {
		err = p.leaveOut(r.Caller.Subject, r.Caller.Email)
	} else if len(entries) > 0 && !slices.ContainsFunc(entries, func(a About) bool { return a.key() == p.About.key() }) {
		err = fmt.Errorf("the index has record %d under a customer whom it is not about: run `postern audit verify`", r.Seq)
	} else {
		entries = append(entries, p.About)
	}
	p.take(r, entries)
	for _, other := range family {
		shares := func(name Part) bool { return r.Parts[name] != Ref{} && r.Parts[name] == other.Parts[name] }
		if other.Seq != r.Seq && slices.ContainsFunc(copiedParts, shares) {
			p.take(other, entries)
		}
	}
	return err
}

// familyOf returns the records of a record's request and operation, and whether a write may yet need them.
// A refusal shares nothing with the operation that it names, which may be another customer's.
func (p *planner) familyOf(ctx context.Context, r Record) (family []Record, needed bool, err error) {
	id := r.OperationID
	if r.Event == Refused {
		id = ""
	}
	if id == "" && r.ApprovalID != "" {
		if family, err = p.marked(ctx, ApprovalMark+r.ApprovalID); len(family) == 0 {
			return nil, false, err
		}
		if waits, err := p.writes.Waits(ctx, p.view, family[0]); waits || err != nil {
			p.waiting = append(p.waiting, r.ApprovalID)
			return nil, true, err
		}
		id = family[0].OperationID
	}
	if id == "" {
		return family, false, nil
	}
	own, err := p.marked(ctx, OperationMark+id)
	if len(own) > 0 && (own[0].Event == Intent || !slices.Contains(closedStatuses, own[0].Status)) {
		p.open = append(p.open, id)
		return nil, true, err
	}
	return slices.Concat(family, own), false, err
}

// marked is newest first.
func (p *planner) marked(ctx context.Context, mark string) ([]Record, error) {
	records, known := p.families[mark]
	if known {
		return records, nil
	}
	for r, err := range p.view.Marked(ctx, mark) {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	if p.families[mark], p.newest[mark] = records, 0; len(records) > 0 {
		p.newest[mark] = records[0].Seq
	}
	return records, nil
}

func (p *erasurePlan) take(r Record, entries []About) {
	p.seqs = append(p.seqs, r.Seq)
	for _, key := range partKeys(r.Parts, allParts[:]) {
		p.parts[key.name] = append(p.parts[key.name], key.seq)
	}
	for _, entry := range entries {
		p.keys[entry.key()] = append(p.keys[entry.key()], r.Seq)
	}
	if slices.Contains(r.Marks, OperationMark+r.OperationID) {
		p.operations = append(p.operations, r.OperationID)
	}
}

// stillHolds is the erasure's guard. An operation that has gained a record may be open again.
func (p erasurePlan) stillHolds(ctx context.Context, view View, _ *Record) error {
	for mark, seq := range p.newest {
		if r, err := Newest(ctx, view, mark); err != nil || (r != nil && r.Seq != seq) {
			return cmp.Or(err, errMovedOn)
		}
	}
	return nil
}

// statements spells out its values, so that each is an index probe whatever the
// planner believes. They are numbers, names of parts, and keys in base64url.
func (p erasurePlan) statements() string {
	var sql strings.Builder
	among := func(seqs []int64) string {
		return "seq IN (" + strings.ReplaceAll(strings.Trim(fmt.Sprint(seqs), "[]"), " ", ",") + ")"
	}
	for name, seqs := range p.parts {
		fmt.Fprintf(&sql, "DELETE FROM postern_audit_parts WHERE name = '%s' AND %s;\n", name, among(seqs))
	}
	for key, seqs := range p.keys {
		fmt.Fprintf(&sql, "DELETE FROM postern_audit_marks WHERE mark = '%s' AND %s;\n", key, among(seqs))
	}
	return sql.String() + "UPDATE postern_audit SET subject = '', email = '' WHERE " + among(p.seqs)
}
