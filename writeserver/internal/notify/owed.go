package notify

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/chain"
)

// Channel names one webhook's notices in the chain and in Redis.
type Channel string

// ChannelOf returns the channel of the write servers that have this public URL.
// The webhook's own URL would not do: it is secret, and what is owed must outlive its rotation.
func ChannelOf(publicURL string) Channel {
	sum := sha256.Sum256([]byte(publicURL))
	return Channel(hex.EncodeToString(sum[:8]))
}

// OwedMark is on each record that owes the channel a notice.
func (c Channel) OwedMark() string { return chain.NoticeMark + string(c) }

func (c Channel) progressMark() string { return chain.NotifiedMark + string(c) }

// ending is what became of a notice, and the status of its `notified` record.
type ending string

const (
	delivered ending = "delivered"
	dropped   ending = "dropped"
)

const progressVersion = 1

// progress is the state of a `notified` record.
type progress struct {
	Version int `json:"v"`
	// Through is the record that owed the notice. None before it owes one any more.
	Through int64 `json:"through"`
}

// through is 0 if the channel has no `notified` record. A prune that took the
// last of them has also taken all the records that it stood for.
func (c Channel) through(ctx context.Context, view chain.View) (int64, error) {
	for record, err := range view.Marked(ctx, c.progressMark()) {
		if err != nil {
			return 0, err
		}
		var p progress
		if json.Unmarshal(record.State, &p) != nil || p.Version != progressVersion || p.Through >= record.Seq {
			return 0, fmt.Errorf("audit record %d is damaged, or was written by a newer Postern: run `postern audit verify`, or upgrade this replica", record.Seq)
		}
		return p.Through, nil
	}
	return 0, nil
}

// owed yields the records that owe a notice, newest first. An error is the last thing that it yields.
func (s *Sender) owed(ctx context.Context) iter.Seq2[chain.Record, error] {
	return func(yield func(chain.Record, error) bool) {
		channel, through := s.options.Channel, int64(0)
		view, err := s.options.Chain.View(ctx, channel.OwedMark(), channel.progressMark())
		if err == nil {
			through, err = channel.through(ctx, view)
		}
		if err != nil {
			yield(chain.Record{}, err)
			return
		}
		for record, err := range view.Marked(ctx, channel.OwedMark()) {
			if (err == nil && record.Seq <= through) || !yield(record, err) {
				return
			}
		}
	}
}

func (s *Sender) owesAny(ctx context.Context) (bool, error) {
	for _, err := range s.owed(ctx) {
		return err == nil, err
	}
	clear(s.ended)
	return false, nil
}

// mostHeld bounds the records in memory, however long the receiver was down.
const mostHeld = 256

// oldestOwed is oldest first.
func (s *Sender) oldestOwed(ctx context.Context) ([]chain.Record, error) {
	var records []chain.Record
	for record, err := range s.owed(ctx) {
		if err != nil {
			return nil, err
		}
		if records = append(records, record); len(records) > mostHeld {
			records = records[1:]
		}
	}
	slices.Reverse(records)
	return records, nil
}

var errOvertaken = errors.New("another replica has taken over the notices")

func (s *Sender) recordEnding(ctx context.Context, owing chain.Record, e ending) error {
	state, err := json.Marshal(progress{progressVersion, owing.Seq})
	if err != nil {
		return err
	}
	marks := []string{s.options.Channel.progressMark()}
	_, err = s.options.Chain.Append(ctx, chain.Entry{
		Record: chain.Record{Event: chain.Notified, Status: string(e), State: state, Marks: marks},
		Reads:  marks,
		Guard: func(ctx context.Context, view chain.View, _ *chain.Record) error {
			through, err := s.options.Channel.through(ctx, view)
			if err == nil && through >= owing.Seq {
				return errOvertaken
			}
			return err
		},
	})
	return err
}
