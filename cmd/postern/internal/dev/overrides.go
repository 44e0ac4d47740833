package dev

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/alicebob/miniredis/v2"
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

// overrides is laid over the catalog. JSON is YAML, so encoding/json writes it.
type overrides struct {
	Auth  authSection          `json:"auth"`
	Read  serverSection        `json:"read,omitzero"`
	Write *serverSection       `json:"write,omitzero"`
	Login map[string]*struct{} `json:"login"`
}

// encode writes what is nil as null, which removes the catalog's key.
func (o overrides) encode() ([]byte, error) {
	return json.Marshal(o, json.FormatNilSliceAsNull(true), json.Deterministic(true))
}

// accountsAlone removes all of `login` but what describes people's accounts.
func accountsAlone() map[string]*struct{} {
	section := map[string]*struct{}{"accounts": {}}
	for key := range strings.FieldsSeq(config.LoginServerKeys) {
		section[key] = nil
	}
	return section
}

type authSection struct {
	Issuers  []issuerEntry `json:"issuers"`
	Grants   []grantEntry  `json:"grants"`
	ProofKey fileSetting   `json:"proof_key"`
}

type grantEntry struct {
	If     string   `json:"if"`
	Scopes []string `json:"scopes"`
}

type issuerEntry struct {
	URL string `json:"url"`
}

type serverSection struct {
	URL       string       `json:"url"`
	Redis     string       `json:"redis,omitzero"`
	Secret    fileSetting  `json:"secret,omitzero"`
	Audit     auditSection `json:"audit,omitzero"`
	Approvals pagesSection `json:"approvals,omitzero"`
	Tasks     bool         `json:"tasks,omitzero"`
	Pauses    string       `json:"pauses,omitzero"`

	AccountsSecret string `json:"accounts_secret,omitzero"`
}

type pagesSection struct {
	URL       string        `json:"url"`
	Client    clientSection `json:"client"`
	Operators string        `json:"operators,omitzero"`
}

type clientSection struct {
	ID string `json:"id"`
	// Secret is always null, which removes the catalog's.
	Secret *string `json:"secret"`
}

type auditSection struct {
	Store      string      `json:"store"`
	SigningKey fileSetting `json:"signing_key"`
}

type fileSetting struct {
	File string `json:"file"`
	// Env is always null, which removes the catalog's.
	Env *string `json:"env"`
}

// ownIssuer replaces the catalog's issuers, and removes its grants.
func ownIssuer(state State) authSection {
	return authSection{Issuers: []issuerEntry{{issuerURL}}, ProofKey: fileSetting{File: state.Key(keys.ProofKey)}}
}

// admitAll grants every scope, where a token cannot carry them all.
func admitAll(c *catalog.Catalog, state State) authSection {
	section := ownIssuer(state)
	if !scopesFitTokens(c) {
		section.Grants = []grantEntry{{If: "true", Scopes: slices.Concat(c.Scopes(config.ReadSide), c.Scopes(config.WriteSide))}}
	}
	return section
}

// pagesAt makes everyone an operator, unless the catalog has a rule to try.
func pagesAt(url string, c *catalog.Catalog) pagesSection {
	section := pagesSection{URL: url, Client: clientSection{ID: pagesClient}}
	if c.Write == nil || c.Write.Approvals == nil || c.Write.Approvals.Operators == nil {
		section.Operators = "true"
	}
	return section
}

// WriteSection returns overrides that give a catalog with no `write` section
// the chain and the keys that dev keeps for it.
func WriteSection(file string) (patch []byte, stop func(), err error) {
	state, err := StateOf(file)
	if err != nil {
		return nil, nil, err
	}
	if !isDir(state.Key("")) {
		return nil, nil, fmt.Errorf("%s has no write section, and 'postern dev' has not served it, so it has no operations; name the servers' catalog with -c", file)
	}
	_, key, err := state.loginSecret()
	if err != nil {
		return nil, nil, err
	}
	section := serverSection{URL: "http://localhost" + writePath, AccountsSecret: accountsSecret(keyring.Ring{key}, config.WriteSide)}
	if stop, err = section.embedStores(state); err != nil {
		return nil, nil, err
	}
	patch, err = overrides{Auth: ownIssuer(state), Write: &section, Login: accountsAlone()}.encode()
	return patch, stop, err
}

// embedStores points a write section at the state folder and at a new Redis in
// memory. That is safe to lose, since the chain has the last word on what ran.
func (s *serverSection) embedStores(state State) (stop func(), err error) {
	redis, password, err := embedRedis()
	if err != nil {
		return nil, err
	}
	s.Redis = (&url.URL{Scheme: "redis", User: url.UserPassword("", password), Host: redis.Addr()}).String()
	s.Secret = fileSetting{File: state.Key(keys.Secret)}
	s.Audit = auditSection{Store: state.Store(), SigningKey: fileSetting{File: state.Key(keys.AuditPrivate)}}
	return redis.Close, nil
}

func embedRedis() (redis *miniredis.Miniredis, password string, _ error) {
	redis, password = miniredis.NewMiniRedis(), rand.Text()
	redis.RequireAuth(password)
	redis.ClockTTL(true) // Without it, no key expires.
	if err := redis.StartAddr("127.0.0.1:0"); err != nil {
		return nil, "", fmt.Errorf("start the embedded Redis: %w", err)
	}
	return redis, password, nil
}
