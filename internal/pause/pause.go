// Package pause says which calls a pause stops, for both servers. The write server
// keeps its pauses in the chain, and the read server follows a file.
package pause

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/tool"
)

// Kind is what a pause picks calls by.
type Kind string

// The kinds.
const (
	All     Kind = "all"
	Caller  Kind = "caller"
	Client  Kind = "client"
	Tool    Kind = "tool"
	Service Kind = "service"
	// CallerDigest picks a caller without naming them. See Selector.Blinded.
	CallerDigest Kind = "caller_digest"
)

const longestName = 512

var (
	catalogName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	saltedName  = regexp.MustCompile(`^[A-Z2-7]{26}\.[0-9a-f]{32}$`)
)

// Selector picks the calls that one pause stops. All has no Name.
type Selector struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name,omitzero"`
}

// Check refuses a selector that would stop nothing, since its author would take the calls for stopped.
func (s Selector) Check() error {
	switch {
	case !slices.Contains([]Kind{All, Caller, Client, Tool, Service, CallerDigest}, s.Kind):
		return errors.New("a pause is of a caller, a client, a tool, a service or all")
	case s.Kind == All && s.Name != "":
		return errors.New("a pause of everything takes no name")
	case s.Kind == All:
		return nil
	case s.Name == "":
		return fmt.Errorf("name the %s", s.Kind)
	case len(s.Name) > longestName:
		return fmt.Errorf("the name is over %d bytes", longestName)
	case !utf8.ValidString(s.Name) || s.Name != strings.TrimSpace(s.Name) || strings.ContainsFunc(s.Name, isUnseen):
		return fmt.Errorf("%+q has a space at one end, or a character that cannot be seen; type the name again", s.Name)
	case s.Name == "*" || strings.ContainsAny(s.Name, "“”‘’"):
		return fmt.Errorf("%q would match no %s; write one exact name, without patterns or curly quotes", s.Name, s.Kind)
	case (s.Kind == Tool || s.Kind == Service) && !catalogName.MatchString(s.Name):
		return fmt.Errorf("%q cannot be the name of a %s; write one exact name", s.Name, s.Kind)
	case s.Kind == CallerDigest && !saltedName.MatchString(s.Name):
		return errors.New("this is not a caller's digest; write `caller: NAME`")
	default:
		return nil
	}
}

func isUnseen(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }

func (s Selector) String() string {
	switch s.Kind {
	case All:
		return "everything"
	case CallerDigest:
		return "a caller whose name is erased"
	default:
		return "the " + string(s.Kind) + " " + s.Name
	}
}

// Blinded puts a salted digest in the place of a caller's name. It takes no secret, so no rotation can lift the pause.
func (s Selector) Blinded() Selector {
	if s.Kind != Caller {
		return s
	}
	return Selector{CallerDigest, salted(rand.Text(), s.Name)}
}

func salted(salt, name string) string {
	sum := sha256.Sum256([]byte(salt + strings.ToLower(name)))
	return fmt.Sprintf("%s.%x", salt, sum[:16])
}

// names ignores case, since a pause that is too wide is noticed, and one that is too narrow is not.
func (s Selector) names(name string) bool {
	if s.Kind == CallerDigest {
		salt, _, _ := strings.Cut(s.Name, ".")
		return salted(salt, name) == s.Name
	}
	return strings.EqualFold(s.Name, name)
}

// Is reports whether s, which may be blinded, picks the same calls as other.
func (s Selector) Is(other Selector) bool {
	return s == other || ((s.Kind == other.Kind || (s.Kind == CallerDigest && other.Kind == Caller)) && s.names(other.Name))
}

// Covers reports whether the pause stops a call of the tool.
func (s Selector) Covers(t *catalog.Tool, by tool.Caller) bool {
	switch s.Kind {
	case Caller, CallerDigest:
		return s.names(by.Subject) || s.names(by.Email)
	case Client:
		return s.names(by.Client)
	case Tool:
		return s.names(t.Name)
	case Service:
		return slices.ContainsFunc(t.ActsOn(), func(service *catalog.Service) bool { return s.names(service.Name) })
	default:
		return true
	}
}

// Refusal is the answer of a call that the pause stops. The operator's reason is not for the model.
func (s Selector) Refusal() *tool.Error {
	what := map[Kind]string{
		All: "all calls", Caller: "this caller", CallerDigest: "this caller", Client: "this client", Tool: "this tool", Service: "a service that this tool uses",
	}[s.Kind]
	return tool.Errorf(tool.Paused, "An operator has paused %s, so this call did nothing. Tell the user, and do not look for a way around it.", what)
}
