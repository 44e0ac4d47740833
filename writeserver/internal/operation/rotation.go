package operation

import (
	"context"
	"fmt"
	"maps"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
)

// liveSecrets returns the ids of the secrets under which the chain may still
// hold a key, a fingerprint or a lock that counts, each with the time until
// which it does. The secret `used` counts for at least keep more.
//
// Each record that makes a digest count carries this table forward, so the
// newest has all of it.
func (k *Keeper) liveSecrets(ctx context.Context, view audit.View, now time.Time, used string, keep time.Duration) (map[string]int64, error) {
	record, err := Newest(ctx, view, secretsMark)
	if err != nil {
		return nil, err
	}
	var earlier state
	if record != nil {
		// Every write reads this record, so a version with other digests cannot go unnoticed.
		if earlier, err = stateOf(*record); err != nil {
			return nil, err
		}
	}
	live := map[string]int64{}
	maps.Copy(live, earlier.Secrets)
	// An open operation counts however old it is.
	maps.DeleteFunc(live, func(id string, until int64) bool { return k.watch.noneOpen(id, time.Unix(until, 0)) })
	live[used] = max(live[used], now.Add(keep).Unix()+1)
	return live, nil
}

// checkSecrets refuses a write whose duplicate this replica could not recognise.
func (k *Keeper) checkSecrets(live map[string]int64) error {
	for id, until := range live {
		if !k.secrets.Holds(id) {
			return fmt.Errorf("the chain holds operations under the secret %s, which this replica lacks; "+
				"list it in write.previous_secrets until %s, and until none of its operations is unknown",
				id, time.Unix(until, 0).UTC().Format(time.RFC3339))
		}
	}
	return nil
}
