package operation

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// secrets says what a replica must know to recognise every call that still counts.
// Each record that makes a digest count carries it forward, so the newest has all of it.
type secrets struct {
	// Secrets has the id of each secret under which a key, a fingerprint or a lock may count, and until when.
	Secrets map[string]int64 `json:"secrets,omitempty"`
	// Format1Until is the same for the digests of format 1.
	Format1Until int64 `json:"format_1_until,omitzero"`
}

// liveSecrets brings the table up to date for a record whose digests count for at least keep more.
func (j *Journal) liveSecrets(ctx context.Context, view chain.View, now time.Time, of state, keep time.Duration) (secrets, error) {
	earlier, err := j.newestSecrets(ctx, view)
	if err != nil {
		return secrets{}, err
	}
	live, until := secrets{Secrets: map[string]int64{}, Format1Until: earlier.Format1Until}, now.Add(keep).Unix()+1
	maps.Copy(live.Secrets, earlier.Secrets)
	// An open operation counts however old it is.
	maps.DeleteFunc(live.Secrets, func(id string, until int64) bool {
		return j.watch.noneOpen(until, func(o *watched) bool { return o.secret == id })
	})
	live.Secrets[of.Secret] = max(live.Secrets[of.Secret], until)
	if of.Format1 != nil {
		live.Format1Until = max(live.Format1Until, until)
	} else if live.Format1Until != 0 && j.watch.noneOpen(live.Format1Until, func(o *watched) bool { return o.format1 }) {
		live.Format1Until = 0
	}
	return live, nil
}

// stamped is what this replica's last intent said of secrets, which its next usually follows.
type stamped struct {
	secrets
	seq   int64
	state []byte
}

func (j *Journal) newestSecrets(ctx context.Context, view chain.View) (secrets, error) {
	if last := j.lastIntent.Load(); last != nil && view.IsNewest(secretsMark, last.seq, last.state) {
		return last.secrets, nil
	}
	record, err := chain.Newest(ctx, view, secretsMark)
	if record == nil {
		return secrets{}, err
	}
	// Every write depends on this record, so a version with other digests cannot go unnoticed.
	s, err := stateOf(*record)
	return s.secrets, err
}

// checkSecrets refuses a write whose duplicate this replica could not recognise.
func (j *Journal) checkSecrets(live map[string]int64) error {
	for id, until := range live {
		if !j.secrets.Holds(id) {
			return fmt.Errorf("the chain holds operations under the secret %s, which this replica lacks; "+
				"list it in write.previous_secrets until %s, and until none of its operations is unknown",
				id, time.Unix(until, 0).UTC().Format(time.RFC3339))
		}
	}
	return nil
}
