package chain

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Each of these marks is followed by the name of a channel of notices.
const (
	// NoticeMark is on a record that owes a notice.
	NoticeMark = "notice:"
	// NotifiedMark is on a record whose state has, as `through`, the last record that owes none any more.
	NotifiedMark = "notified:"
)

// NoticeLife is how long a notice is owed at most. It outlasts a weekend's outage.
const NoticeLife = 72 * time.Hour

// owedNotice is a record that owes a notice, and the first record that the notice is worded from.
type owedNotice struct{ seq, from int64 }

func (p *prunePlan) trackNotices(r Record) {
	for _, mark := range r.Marks {
		if channel, owes := strings.CutPrefix(mark, NoticeMark); owes && p.now.Sub(r.Time) < NoticeLife {
			notice := owedNotice{r.Seq, r.Seq}
			if asked, known := p.began[p.digest(r.ApprovalID)]; known {
				notice.from = asked
			}
			if notice.from < p.young.seq {
				p.owed[channel] = append(p.owed[channel], notice)
			}
		} else if channel, ends := strings.CutPrefix(mark, NotifiedMark); ends {
			var progress struct {
				Through int64 `json:"through"`
			}
			_ = json.Unmarshal(r.State, &progress) // One that cannot be read ends no notice.
			p.owed[channel] = slices.DeleteFunc(p.owed[channel], func(n owedNotice) bool { return n.seq <= progress.Through })
		}
	}
}
