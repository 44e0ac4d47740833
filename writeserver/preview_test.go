package writeserver_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAPreviewThatChangesBeforeTheLocksIsStale(t *testing.T) {
	d := newDepot(t)
	var previews atomic.Int32
	d.stock.Store(new(func() string { return fmt.Sprintf(`{"left":%d}`, previews.Add(1)) }))
	d.agent.Call(t.Context(), "depot_ship", `{"idempotency_key":"k"}`).Want(t, "error.code", "stale")
	if got := previews.Load(); got != 2 {
		t.Errorf("got %d previews, want 2", got)
	}
	d.wantChanges(t, 0)

	// It left neither its key nor its lock taken.
	d.setStock(`{"left":1}`)
	d.agent.Call(t.Context(), "depot_ship", `{"idempotency_key":"k","n":1}`).Want(t, "deduplicated", "false")
	d.wantChanges(t, 1)
}

func TestAPreviewHoldsThoughRedisLosesTheLocks(t *testing.T) {
	d := newDepot(t)
	var previews atomic.Int32
	d.stock.Store(new(func() string {
		stock := fmt.Sprintf(`{"left":%d}`, 1-d.changes.Load())
		if previews.Add(1) == 2 { // Another call ships the last one while this reply is on its way.
			d.redis.FlushAll()
			if got := d.agent.Call(t.Context(), "depot_ship", `{"n":2}`); got.Get("status") != "succeeded" {
				t.Errorf("the other call got %s", got.Text)
			}
		}
		return stock
	}))
	d.agent.Call(t.Context(), "depot_ship", `{"n":1}`).Want(t, "error.message", "None is left.")
	d.wantChanges(t, 1)
}

func TestAListPreview(t *testing.T) {
	d := newDepot(t)
	for _, c := range []struct{ stock, code, preview string }{
		{`{"lots":[]}`, "confirmation_required", `{"total":0,"items":[]}`},
		{`{"lots":[{"id":1,"cost":5},{"id":2}]}`, "confirmation_required", `{"total":2,"items":[{"id":1},{"id":2}]}`},
		{`{"lots":[{"id":1},{"id":2},{"id":3}]}`, "forbidden", ""},
		{`{"lots":[{"id":"` + strings.Repeat("x", 600) + `"}]}`, "too_large", ""},
		// What is not a list is not a short one.
		{`{"renamed":[{"id":1},{"id":2},{"id":3}]}`, "unavailable", ""},
		{`{"lots":{"page":[{"id":1},{"id":2},{"id":3}]}}`, "unavailable", ""},
	} {
		d.setStock(c.stock)
		d.agent.Call(t.Context(), "depot_purge", `{}`).Want(t, "error.code", c.code, "error.details.preview", c.preview)
	}

	confirmed := func(confirmation string) string { return fmt.Sprintf(`{"confirmation":%q}`, confirmation) }
	d.setStock(`{"lots":[{"id":1}]}`)
	first := d.agent.Call(t.Context(), "depot_purge", `{}`).Get("error.details.confirmation")
	d.setStock(`{"lots":[{"id":2}]}`)
	second := d.agent.Call(t.Context(), "depot_purge", confirmed(first)).Want(t, "error.code", "stale").Get("error.details.confirmation")
	d.wantChanges(t, 0)
	d.setStock(`{"lots":[{"id":2,"cost":9}]}`) // The preview's fields leave the cost out.
	d.agent.Call(t.Context(), "depot_purge", confirmed(second)).Want(t, "status", "succeeded")
	d.wantChanges(t, 1)
	d.wantUnrecorded(t, "cf1_")
}
