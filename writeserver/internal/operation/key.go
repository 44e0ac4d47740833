package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// key is an idempotency key as one customer's. One caller may serve thousands, and send each the same key.
//
// A record for nobody in particular is marked by the key alone. Any other has a mark for each fact of its
// customer, one for them all, and one that it shares with every other customer's record under that key.
type key struct {
	// digests and customers have an item for each secret. Without a key there are none.
	digests   []string
	customers []Facts
}

// mostShared bounds how many records of other customers are read in search of one that no fact sets apart.
const mostShared = 9

func keyOf(digests []string, ids identities) key {
	k := key{digests: digests}
	for i := range digests {
		k.customers = append(k.customers, ids[i].Customer.withValues())
	}
	return k
}

// marksUnder returns the marks of a record under one of the secrets.
func (k key) marksUnder(secret int, kind string) []string {
	customer, plain := k.customers[secret], kind+k.digests[secret]
	if len(customer) == 0 {
		return []string{plain}
	}
	marks := []string{plain + ":"}
	for _, name := range customer.names() {
		marks = append(marks, plain+":"+name+"="+customer[name])
	}
	if len(customer) > 1 {
		marks = append(marks, narrowed([]string{plain}, customer)...)
	}
	return marks
}

// marks go on a record of one kind, by which the key finds it.
func (k key) marks(kind string) []string {
	if k.digests == nil {
		return nil
	}
	return k.marksUnder(0, kind)
}

// reads are the marks that find starts from.
func (k key) reads(kind string) (marks []string) {
	for i, digest := range k.digests {
		marks = append(marks, distinct(append(k.marksUnder(i, kind), kind+digest, kind+digest+":"))...)
	}
	return marks
}

// found is a record under a key.
type found struct {
	chain.Record
	// stranger is whom it is for, if that may or may not be the key's customer.
	stranger Facts
}

// find returns, newest first, the latest records of one kind that are not for another customer.
func (k key) find(ctx context.Context, view chain.View, kind string) ([]found, error) {
	return k.search(ctx, view, kind, false)
}

// findAll also returns some of the earlier ones.
func (k key) findAll(ctx context.Context, view chain.View, kind string) ([]found, error) {
	return k.search(ctx, view, kind, true)
}

func (k key) search(ctx context.Context, view chain.View, kind string, earlierToo bool) (all []found, _ error) {
	for i, digest := range k.digests {
		shared := kind + digest + ":"
		for _, mark := range (key{k.digests[i : i+1], k.customers[i : i+1]}).reads(kind) {
			read := 0
			for record, err := range view.Marked(ctx, mark) {
				if err != nil {
					return nil, err
				}
				f, customer := found{Record: record}, customerIn(record.Marks, shared)
				differ, _ := k.customers[i].compare(customer)
				if len(customer) > 0 && !overlap(k.customers[i].names(), customer.names()) {
					f.stranger = customer
				}
				if !differ && !slices.ContainsFunc(all, func(other found) bool { return other.Seq == f.Seq }) {
					all = append(all, f)
				}
				// Behind a record that may be anyone's, there may be another customer's, or this one's own.
				if read++; read == mostShared || (!differ && f.stranger == nil && !earlierToo) {
					break
				}
			}
		}
	}
	slices.SortFunc(all, newestFirst)
	return all, nil
}

func newestFirst(a, b found) int { return cmp.Compare(b.Seq, a.Seq) }

func customerIn(marks []string, shared string) Facts {
	customer := Facts{}
	for _, mark := range marks {
		if fact, isFact := strings.CutPrefix(mark, shared); isFact {
			if at := strings.LastIndexByte(fact, '='); at >= 0 {
				customer[fact[:at]] = fact[at+1:]
			}
		}
	}
	return customer
}

// pinned returns the newest of the records, or nil. It refuses if those since a time are for several customers.
func pinned(records []found, since time.Time) (*chain.Record, error) {
	if len(records) == 0 {
		return nil, nil
	}
	newest := records[0]
	for _, other := range records[1:] {
		differ, _ := newest.stranger.compare(other.stranger)
		// One write may have records under two secrets, where its facts look different.
		if differ && other.Time.After(since) && (other.OperationID == "" || other.OperationID != newest.OperationID) {
			return nil, errShared
		}
	}
	return &records[0].Record, nil
}

var errShared = errors.New("the key was sent for several customers")
