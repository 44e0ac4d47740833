package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/cmd/postern/internal/newfiles"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

// Secret is the file of one server's Secret.
type Secret struct {
	File string `json:"file"`
	// Empty are the keys that the operator must still fill in.
	Empty []Key `json:"empty"`
	// Unused are keys with a value that this server does not need, and which may be another's.
	Unused []string `json:"unused"`
}

// Key is one of a Secret, and what belongs there.
type Key struct {
	Name string `json:"name"`
	Is   string `json:"is"`
}

const secretHeader = "# Fill in each empty value. `postern deploy` adds keys here, and never changes a value. Keep this file out of git.\n"

// writeSecrets makes the keys once, and adds to each Secret what it lacks. It
// returns none for a deployment whose keys are elsewhere, as in a fresh clone:
// new ones would replace those in the cluster.
func (p *plan) writeSecrets() ([]Secret, error) {
	if !exists(p.path(keysDir)) {
		if made, _ := os.ReadDir(p.path(secretsDir)); exists(p.path(valuesFile)) || slices.ContainsFunc(made, isManifest) {
			return nil, nil
		}
	}
	if ignore := p.path(secretsDir + "/.gitignore"); !exists(ignore) {
		err := errors.Join(os.MkdirAll(p.Dir, 0o755), newfiles.Write(filepath.Dir(ignore), 0o700, newfiles.File{Name: ".gitignore", Mode: 0o600, Content: []byte("*\n")}))
		if err != nil {
			return nil, err
		}
	}
	if !exists(p.path(keysDir)) {
		if err := keys.Generate(p.path(keysDir)); err != nil {
			return nil, err
		}
	}
	var secrets []Secret
	for _, server := range p.servers {
		secret, err := p.writeSecret(server)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

func isManifest(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".yaml" }

func (p *plan) writeSecret(server string) (Secret, error) {
	secret := Secret{File: p.path(secretsDir + "/" + server + ".yaml")}
	manifest, data, err := p.readSecret(secret.File, server)
	if err != nil {
		return secret, err
	}
	held := map[string]*yaml.Node{}
	for pair := range slices.Chunk(data.Content, 2) {
		held[nameOf(pair[0])] = pair[1]
	}
	for _, n := range p.keysOf(server) {
		value := held[n.key]
		delete(held, n.key)
		if value == nil {
			name := text(n.key)
			name.HeadComment, value = comment(p.describe(n)), text("")
			data.Content = append(data.Content, name, value)
		}
		switch {
		case !isEmpty(value):
		case slices.Contains(generated, n.key):
			key, err := os.ReadFile(p.path(keysDir + "/" + n.key))
			if err != nil {
				return secret, fmt.Errorf("%w; restore it, or take that one file from a new folder of `postern keygen`", err)
			}
			*value = *text(textfile.Decode(key))
		default:
			secret.Empty = append(secret.Empty, Key{n.key, p.describe(n)})
		}
	}
	for pair := range slices.Chunk(data.Content, 2) {
		if value := held[nameOf(pair[0])]; value != nil && !isEmpty(value) {
			secret.Unused = append(secret.Unused, nameOf(pair[0]))
		}
	}
	data.Style = 0
	content, err := format(manifest)
	if err != nil {
		return secret, err
	}
	return secret, newfiles.Replace(secret.File, content, 0o600)
}

func nameOf(key *yaml.Node) string { return cmp.Or(key.Alias, key).Value }

func isEmpty(n *yaml.Node) bool { return n.ShortTag() == "!!null" || strings.TrimSpace(n.Value) == "" }

func isMerge(n *yaml.Node) bool { return n.ShortTag() == "!!merge" }

// readSecret returns a manifest, with the operator's values and comments, and its stringData. Its errors quote nothing of the file.
func (p *plan) readSecret(file, server string) (manifest, data *yaml.Node, _ error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		content = fmt.Appendf(nil, "%sapiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {}\n", secretHeader, p.secretName(server))
	} else if err != nil {
		return nil, nil, err
	}
	var problems yamldoc.Problems
	root := yamldoc.Parse(file, content, &problems)
	if len(problems) > 0 {
		return nil, nil, fmt.Errorf("%s:%d: this is not valid YAML; put each value in single quotes, and give each key once", file, problems[0].Line)
	}
	if at(root, "metadata.name").RawText() != p.secretName(server) {
		return nil, nil, fmt.Errorf("%s is not the Secret %s; give the --release of the first run, or correct its metadata.name", file, p.secretName(server))
	}
	for _, e := range root.Get("stringData").Entries() {
		if e.Value.IsMapping() || e.Value.IsList() {
			return nil, nil, fmt.Errorf("%s: a value under `stringData` is not a text; put each value in single quotes", file)
		}
	}
	manifest = &yaml.Node{}
	// kubectl lets stringData win, so a key added there would hide one in data, as it would one that << brings in.
	if yaml.Unmarshal([]byte(textfile.Decode(content)), manifest) == nil && root.Get("data") == nil {
		for pair := range slices.Chunk(manifest.Content[0].Content, 2) {
			if pair[0].Value == "stringData" && pair[1].Kind == yaml.MappingNode && !slices.ContainsFunc(pair[1].Content, isMerge) {
				return manifest, pair[1], nil
			}
		}
	}
	return nil, nil, fmt.Errorf("%s must have all its keys under `stringData`; move them there", file)
}

// describe says what belongs in a key.
func (p *plan) describe(n *need) string {
	switch n.key {
	case redisURL:
		return "a Redis, as rediss://user:password@host:6379"
	case loginRedisURL:
		return "a Redis that is not the write server's, as rediss://user:password@host:6379"
	case auditDSN:
		return "the audit database, as postgres://postern_recorder:password@host/audit"
	default:
		return n.place
	}
}
