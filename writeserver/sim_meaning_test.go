package writeserver

import (
	"cmp"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
)

// What a call means is worked out here a second time, from docs/reference/writes.md and
// docs/reference/gates.md, with no digest and none of the code under test.

// simArguments has a zero for each argument that is absent.
type simArguments struct {
	thing, note string
	amount      int
	hasRush     bool
}

// filled is the arguments with the defaults of the call's own catalog.
func (c *simCall) filled() simArguments {
	a, usual := c.simArguments, 1
	if c.version.has(otherDefault) {
		usual = 2
	}
	a.amount, a.hasRush = cmp.Or(a.amount, usual), c.version.has(addedArgument)
	return a
}

// hasArgumentsOf takes either call's arguments as sent, or as filled in.
func (c *simCall) hasArgumentsOf(other *simCall) bool {
	theirs := []simArguments{other.simArguments, other.filled()}
	return slices.Contains(theirs, c.simArguments) || slices.Contains(theirs, c.filled())
}

// proof is the customer, if the call had to prove one.
func (c *simCall) proof() string {
	if c.version.has(requiresProof) {
		return c.customer
	}
	return ""
}

// tenantsDiffer and customersDiffer compare only what the steps of both calls read.
func (c *simCall) tenantsDiffer(other *simCall) bool {
	return (c.version & other.version).has(readsTenant) && c.tenant != other.tenant
}

func (c *simCall) customersDiffer(other *simCall) bool {
	return (c.version & other.version).has(readsCustomer) && c.customer != other.customer
}

// relation is how one call stands to another.
type relation int

const (
	unrelated relation = iota
	otherTenant
	alike
	same
)

func (c *simCall) relationTo(other *simCall) relation {
	whole := c.caller == other.caller && c.hasArgumentsOf(other)
	// A call is compared by less than the whole only if it was recorded so too.
	d, theirs := c.tool.Duplicates, other.tool.Duplicates
	inPart := (d.ByAll || c.caller == other.caller) && ((d.Args != nil && theirs.Args != nil && c.thing == other.thing) || c.hasArgumentsOf(other))
	switch {
	case c.name != other.name || !inPart:
		return unrelated
	case whole:
		return c.byFacts(other)
	default:
		return min(alike, c.byFacts(other))
	}
}

// byFacts is the closest that two calls can be, given whom they are for.
func (c *simCall) byFacts(other *simCall) relation {
	switch {
	case c.customersDiffer(other):
		return unrelated
	case !c.tenantsDiffer(other):
		return same
	case c.tenant == "" || other.tenant == "" || c.tool.Duplicates.ByAll:
		return alike
	default:
		return otherTenant
	}
}

func (c *simCall) isSame(other *simCall) bool  { return c.relationTo(other) == same }
func (c *simCall) isAlike(other *simCall) bool { return c.relationTo(other) >= alike }

// relationThrough is for a call under the key of a replay. It may be that replay's
// retry, but never shares a write that was for another tenant or customer.
func (c *simCall) relationThrough(replay, original *simCall) relation {
	return max(c.relationTo(original), min(c.relationTo(replay), c.byFacts(original)))
}

// maySee reports whether the call may be shown the result of an earlier one.
func (c *simCall) maySee(earlier *simCall) bool {
	sameTenant := !earlier.version.has(readsTenant) || c.tenant == earlier.tenant
	return c.caller == earlier.caller && sameTenant && (earlier.proof() == "" || c.proof() == earlier.proof())
}

// mayFollow is false if the earlier call recorded a tenant, and this one's token names another.
func (c *simCall) mayFollow(earlier *simCall) bool {
	return !earlier.version.has(readsTenant) || c.tenant == earlier.tenant || c.tenant == "" || earlier.tenant == ""
}

// windowOf is how long an earlier call's success makes this one a suspected duplicate.
func (c *simCall) windowOf(earlier *simCall) time.Duration {
	return max(c.tool.Duplicates.Window, earlier.tool.Duplicates.Window)
}

// isSeparate is the rule of `duplicates: false`.
func (c *simCall) isSeparate(earlier *simCall) bool {
	return c.windowOf(earlier) == 0 && c.repeatOf == "" && c.key != "" && earlier.key != ""
}

func (c *simCall) hasKey(caller, key string) bool {
	return key != "" && c.key == key && c.caller == caller
}

// shares reports whether the other call was sent under a key of this call's caller and customer.
func (c *simCall) shares(key string, other *simCall) bool {
	return other.hasKey(c.caller, key) && !c.customersDiffer(other)
}

// keyCustomer is whose key the call's is, or empty for anyone's.
func (c *simCall) keyCustomer() string {
	if c.version.has(readsCustomer) {
		return c.customer
	}
	return ""
}

func (c *simCall) sharesALock(other *simCall) bool {
	fewest := min(len(c.tool.Locks), len(other.tool.Locks))
	return c.tool.Service.Name == other.tool.Service.Name && (fewest == 2 || (fewest == 1 && c.thing == other.thing))
}

// behavesAsIn reports whether the call's tool does the same in another version, whatever its wording.
// No tool with a sum is approved, confirmed or resent.
func (c *simCall) behavesAsIn(version edit, t *catalog.Tool) bool {
	const wording, ofDuplicates = messageReadsEmail | reworded | respaced, narrowed | shortened | neverSuspects
	d, theirs := c.tool.Duplicates, t.Duplicates // Some tools have their own, which no edit touches.
	return (c.version^version)&^(wording|ofDuplicates) == 0 && d.Window == theirs.Window && slices.Equal(d.Args, theirs.Args)
}

// asksAs reports whether a confirmation or an approval of the other call is one of this call too.
func (c *simCall) asksAs(other *simCall) bool {
	sameGroups := slices.Equal(slices.Sorted(slices.Values(c.groups)), slices.Sorted(slices.Values(other.groups)))
	return c.name == other.name && c.caller == other.caller && c.behavesAsIn(other.version, other.tool) && c.filled() == other.filled() &&
		c.proof() == other.proof() && !c.tenantsDiffer(other) && (sameGroups || !c.version.has(readsToken))
}

// requestKey is the key of a call that, by the rule of `duplicates: false`, shares no request with one under another.
func (c *simCall) requestKey() string {
	if c.tool.Duplicates.Window > 0 || c.repeatOf != "" {
		return ""
	}
	return c.key
}

// isAnsweredAt reports whether the approval that ran this call has yet to expire.
func (c *simCall) isAnsweredAt(now time.Time) bool {
	return c.runs != nil && now.Before(c.runs.expires())
}

func (c *simCall) needsApproval() bool {
	rule := c.tool.Approval
	return rule != nil && (rule.When == nil || c.thing == "x")
}

func (c *simCall) charge(b catalog.Budget) int {
	if b.Sum == nil {
		return 1
	}
	return 10 * c.filled().amount
}
