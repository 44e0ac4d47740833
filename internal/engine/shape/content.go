package shape

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// lastText is the last reply's text or, if an upstream gave only structured content, that as JSON.
func (s shaper) lastText() string {
	if s.Last.Items != nil && strings.TrimSpace(s.Last.Text) == "" && s.Last.Fields.Get("body") != nil {
		return string(value.JSON(s.Last.Fields.Get("body")))
	}
	return s.Last.Text
}

// items reads an upstream's result as a list.
func (s shaper) items() (value.Value, error) {
	items, isList := s.Last.Items()
	// Words, or a lone object, with none of the tool's fields are some other reply, such as an error.
	mayBeMessage := s.isLoneBlock(items) || (s.Last.NotJSON != nil && slices.ContainsFunc(items, isText))
	if !isList || (mayBeMessage && s.lacksFields(items[0])) {
		return nil, unexpectedReply(errors.New("the result is not a list, nor a text block for each item; say where the list is with `returns.at`"))
	}
	return items, nil
}

func isText(v value.Value) bool {
	_, is := v.(value.String)
	return is
}

// isLoneBlock reports whether a list is an upstream's one text block, which may as well be a message.
func (s shaper) isLoneBlock(source value.Value) bool {
	items, _ := source.(value.List)
	return len(items) == 1 && s.returns.Kind == catalog.List && s.returns.At == nil && s.Last.Items != nil &&
		(s.Last.NotJSON != nil || value.Equal(items[0], s.Last.Value))
}

// otherBlocks returns an upstream's blocks that hold no text: links, images, sounds and files.
func (s shaper) otherBlocks() (others []value.Object) {
	if s.Last == nil {
		return nil
	}
	for _, block := range s.Last.Content {
		fields, _ := block.(value.Object)
		embedded, _ := fields.Get("resource").(value.Object)
		if fields.Get("type") != value.String("text") && !isText(embedded.Get("text")) {
			others = append(others, fields)
		}
	}
	return others
}

// contentRest is what a result must say of an upstream's content, apart from its data.
type contentRest struct {
	links value.List
	hint  string
	// uncounted is set if a list's total might not be true.
	uncounted bool
}

// restOfContent shows links, in a quarter of the room, unless the catalog picks what
// is shown. It only counts the other blocks, so that a hint holds none of the upstream's words.
func (s shaper) restOfContent(source value.Value) (rest contentRest) {
	var unshown []value.Object
	room := s.room / 4
	for _, block := range s.blocks {
		if block.Get("type") == value.String("resource_link") && s.returns.At == nil && s.returns.Fields == nil {
			link := block.Without("type", "annotations", "icons", "_meta")
			if size := value.Size(link) + len(","); size <= room {
				rest.links, room = append(rest.links, link), room-size
				continue
			}
		}
		unshown = append(unshown, block)
	}
	rest.hint = countBlocks(notShown, unshown)
	switch {
	case s.page.offset > 0:
	case s.Tool.ReadOnly:
		rest.hint += countBlocks(" Attached: ", s.media)
	default:
		rest.hint += countBlocks(" Attached to the first answer only, and not kept: ", s.media)
	}
	if rest.uncounted = s.isLoneBlock(source) && s.Last.NotJSON != nil; rest.uncounted {
		rest.hint += " The service sent one text, which may be a message and not an item."
	}
	return rest
}

// size is at least what addTo adds to a result.
func (r contentRest) size() int {
	if r.links == nil && r.hint == "" {
		return 0
	}
	return value.Size(value.Object{{Name: "_links", Value: r.links}, {Name: "__hint", Value: value.String(r.hint)}})
}

func (r contentRest) addTo(result value.Object, kind catalog.Kind) value.Object {
	if r.uncounted {
		result = result.Without("total")
	}
	if r.links != nil {
		result = withOwn(result, "links", r.links)
	}
	switch {
	case r.hint == "":
		return result
	case kind == catalog.One || kind == catalog.Auto: // Its fields are the backend's.
		return withOwn(result, "hint", sentences(r.hint))
	default:
		return result.With("hint", sentences(value.Text(result.Get("hint")), r.hint))
	}
}

var blockNouns = map[string]string{"resource_link": "link", "image": "image", "audio": "sound", "resource": "file"}

const notShown = "The service also sent what this tool does not show: "

// countBlocks says how many blocks there are of each type, or nothing if there is none.
func countBlocks(lead string, blocks []value.Object) string {
	if len(blocks) == 0 {
		return ""
	}
	counts := map[string]int{}
	for _, block := range blocks {
		counts[cmp.Or(blockNouns[value.Text(block.Get("type"))], "other part")]++
	}
	var parts []string
	for _, noun := range slices.Sorted(maps.Keys(counts)) {
		part := fmt.Sprintf("%d %s", counts[noun], noun)
		if counts[noun] > 1 {
			part += "s"
		}
		parts = append(parts, part)
	}
	return lead + strings.Join(parts, ", ") + "."
}
