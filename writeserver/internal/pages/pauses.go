package pages

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	stops "github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

type pausesView struct {
	InForce []pause.Pause
	// Form is the one that was refused. Its Choice is a kind, unless it was to resume the pause with the id in Resuming.
	Form            form
	Name            string
	Resuming        int64
	Tools, Services []string
}

// Kinds lists what can be paused.
func (pausesView) Kinds() []string { return []string{"caller", "client", "tool", "service", "all"} }

func (p *Pages) showPauses(v *visit) error { return p.renderPauses(v, http.StatusOK, pausesView{}) }

func (p *Pages) renderPauses(v *visit, status int, view pausesView) (err error) {
	if view.InForce, err = pause.List(v.r.Context(), p.chain); err != nil {
		return err
	}
	view.Tools, view.Services = p.pausable(stops.Tool), p.pausable(stops.Service)
	return p.render(v, status, "pauses", frame{Title: "Pauses", Tab: "pauses", Content: view})
}

// pausable returns the names of this server's tools, or of their services.
func (p *Pages) pausable(kind stops.Kind) (names []string) {
	if kind == stops.Tool {
		return slices.Sorted(maps.Keys(p.queue.Tools))
	}
	for _, t := range p.queue.Tools {
		for _, service := range t.ActsOn() {
			names = append(names, service.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// changePauses leads to the list also where there was nothing to change, as after a double click.
// A form resumes by id, so an old one cannot lift a later pause of the same calls.
func (p *Pages) changePauses(v *visit) (err error) {
	sent := pausesView{Form: form{Choice: v.field("kind"), Reason: strings.TrimSpace(v.field("reason"))}, Name: strings.TrimSpace(v.field("name"))}
	of := stops.Selector{Kind: stops.Kind(sent.Form.Choice), Name: sent.Name}
	change := pause.Change{Of: of, Reason: sent.Form.Reason, By: recorded(v.person), Notices: p.noticeMarks(v.r.Context())}
	isIt := func(name string) bool { return strings.EqualFold(name, of.Name) }
	switch id := v.field("resume"); {
	case id != "":
		if change.ID, err = strconv.ParseInt(id, 10, 64); err != nil || change.ID < 1 {
			return badForm()
		}
		sent.Resuming = change.ID
		_, err = pause.Lift(v.r.Context(), p.chain, change)
	case (of.Kind == stops.Tool || of.Kind == stops.Service) && of.Name != "" && !slices.ContainsFunc(p.pausable(of.Kind), isIt):
		err = pause.Refusal(fmt.Sprintf("this server writes through no %s %q; pick one from the list", of.Kind, of.Name))
	default:
		_, err = pause.Add(v.r.Context(), p.chain, change)
	}
	if refusal, refused := errors.AsType[pause.Refusal](err); refused {
		sent.Form.Problem = strings.ToUpper(string(refusal[:1])) + string(refusal[1:]) + "."
		return p.renderPauses(v, http.StatusConflict, sent)
	} else if err != nil {
		return err
	}
	return p.redirect(v, "/pauses")
}
