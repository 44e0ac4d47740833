// Package rule names what can be wrong with a catalog. The names are public:
// `postern check` prints them, and a catalog's `waive` lists them.
package rule

// The errors.
const (
	// Invalid is every fault that has no name of its own.
	Invalid          = "invalid"
	NameCollision    = "name-collision"
	NameRejected     = "name-rejected"
	SchemaDropped    = "schema-dropped"
	HiddenCharacters = "hidden-characters"
	ChangeUnderRead  = "change-under-read"
	SharedCredential = "shared-credential"
	BadWaiver        = "bad-waiver"
)

// The warnings.
const (
	CrowdedService      = "crowded-service"
	CrowdedServer       = "crowded-server"
	TableShaped         = "table-shaped"
	GenericQuery        = "generic-query"
	UseWhen             = "use-when"
	ReadsAlike          = "reads-alike"
	UnknownTool         = "unknown-tool"
	LongName            = "long-name"
	LongDescription     = "long-description"
	LargeSchema         = "large-schema"
	LargeResult         = "large-result"
	ArgumentDescription = "argument-description"
	ArgumentBound       = "argument-bound"
	ArgumentUnit        = "argument-unit"
	SelectStar          = "select-star"
	UnshapedReply       = "unshaped-reply"
	RedactedHeader      = "redacted-header"
	UnorderedList       = "unordered-list"
	NoNextStep          = "no-next-step"
	UngatedWrite        = "ungated-write"
	RespelledBudget     = "respelled-budget"
	OpenWrite           = "open-write"
	OneWriteCredential  = "one-write-credential"
	SuccessRule         = "success-rule"
	NoUndo              = "no-undo"
	UnissuedClaim       = "unissued-claim"
	ExchangedLogin      = "exchanged-login"
	UnscopedAccount     = "unscoped-account"
	// UnusedWaiver is the one warning that cannot be waived.
	UnusedWaiver = "unused-waiver"
)

// The notes on what only a real token or backend can show. They are reported as unchecked.
const (
	NeededValue      = "needed-value"
	NumberedList     = "numbered-list"
	OneAccountClient = "one-account-client"
	SetsValue        = "sets-value"
)

// The warnings about backends, which only `check --live` gives.
const (
	ReadMayWrite      = "read-may-write"
	WriteLoginAdmin   = "write-login-admin"
	WriteLoginAudit   = "write-login-audit"
	WriteLoginChanges = "write-login-changes"
	WriteLoginReads   = "write-login-reads"
	Unpinned          = "unpinned"
	NoRollback        = "no-rollback"
)

var (
	// Errors cannot be waived.
	Errors = []string{Invalid, NameCollision, NameRejected, SchemaDropped, HiddenCharacters, ChangeUnderRead, SharedCredential, BadWaiver}

	// Warnings are the rules that the catalog alone can trip, and that it may waive.
	Warnings = []string{
		CrowdedService, CrowdedServer, TableShaped, GenericQuery, UseWhen, ReadsAlike, UnknownTool,
		LongName, LongDescription, LargeSchema, LargeResult, ArgumentDescription, ArgumentBound, ArgumentUnit,
		SelectStar, UnshapedReply, RedactedHeader, UnorderedList, NoNextStep, UngatedWrite, RespelledBudget, OpenWrite, OneWriteCredential,
		SuccessRule, NoUndo, UnissuedClaim, ExchangedLogin, UnscopedAccount,
	}

	// Notes fail no check, and may be waived.
	Notes = []string{NeededValue, NumberedList, OneAccountClient, SetsValue}

	// LiveWarnings are the rules of which `check --live` may warn. A waiver does not cover their errors.
	LiveWarnings = []string{
		"issuer-metadata", "issuer-keys", "pkce", "registration", "scopes", "token-shared", "server-tools", "pairwise-subjects",
		ReadMayWrite, WriteLoginAdmin, WriteLoginAudit, WriteLoginChanges, WriteLoginReads, Unpinned, NoRollback,
	}
)
