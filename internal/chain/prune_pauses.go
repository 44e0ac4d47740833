package chain

import (
	"slices"

	"github.com/go-json-experiment/json"
)

// trackPauses keeps the newest list of pauses, and for each pause on it the newest record that has its
// reason. Write servers repeat both as they grow old, so neither holds a prune back for long.
func (p *prunePlan) trackPauses(r Record) {
	if !slices.Contains(r.Marks, PausesMark) {
		return
	}
	var list struct {
		InForce []struct {
			ID int64 `json:"id"`
		} `json:"in_force"`
	}
	_ = json.Unmarshal(r.State, &list) // A list that cannot be read stays all the same.
	pauses := map[string]int64{PausesMark: r.Seq}
	for _, pause := range list.InForce {
		mark := PauseMark(pause.ID)
		if slices.Contains(r.Marks, mark) {
			pauses[mark] = r.Seq
		} else if seq, known := p.pauses[mark]; known {
			pauses[mark] = seq
		}
	}
	p.pauses = pauses
}
