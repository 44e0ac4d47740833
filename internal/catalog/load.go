package catalog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

const (
	maxFileBytes = 32 << 20
	rootKeys     = "version include auth login read write limits waive services tests"
)

// Load reads and checks a catalog. If it has faults, the error is a Problems.
func Load(source Source) (*Catalog, error) { return loadFrom(source, newInputs(source.File)) }

// LoadWithInputs is Load, and also says what it read, even after an error.
func LoadWithInputs(source Source) (*Catalog, *Inputs, error) {
	inputs := newInputs(source.File)
	c, err := loadFrom(source, inputs)
	return c, inputs, err
}

func loadFrom(source Source, inputs *Inputs) (*Catalog, error) {
	l := &loader{catalog: &Catalog{File: source.File, inputs: inputs}, names: map[string]*yamldoc.Node{}, users: map[*Credential]user{}, prerequisites: map[string]*Prerequisite{}}
	l.inputs, l.wanted, l.budgets = inputs, source.Services, map[string]Budget{}
	var root *yamldoc.Node
	if source.from != nil {
		*inputs, root = *source.from.inputs, source.from.yaml(source.only).Copy(&l.problems)
	} else if content, err := inputs.read(source.File); err != nil {
		return nil, fmt.Errorf("%w; name the catalog with -c FILE", err)
	} else {
		root = yamldoc.Parse(source.File, content, &l.problems)
	}
	if root.IsMapping() && len(source.Overrides) > 0 {
		root = root.Patch(yamldoc.Parse(source.File+" (overrides)", source.Overrides, &l.problems))
	}
	if root != nil {
		l.catalog.documents = append(l.catalog.documents, root)
		l.load(root)
	}
	if len(l.problems) > 0 {
		return nil, l.problems.Sorted()
	}
	l.catalog.excuseGroups()
	l.catalog.Digest = inputs.digest(source.Overrides)
	return l.catalog, nil
}

// LoadAudit reads the `write` section for its chain, whatever is wrong elsewhere. It is nil if there is none.
func LoadAudit(file string) (*config.Write, error) {
	content, err := readFile(file)
	if err != nil {
		return nil, fmt.Errorf("%w; name the catalog with -c FILE", err)
	}
	var problems Problems
	root := yamldoc.Parse(file, content, &problems)
	if !root.IsMapping() {
		return nil, errors.Join(errors.New(problems.Sorted().Error()), fmt.Errorf("%s cannot be read as YAML; give -c an earlier copy, or a file with just its `write.audit`", file))
	}
	section := config.Load(config.Only(withoutExtensions(root), rootKeys)).Write
	if section != nil && (!section.Audit.Store.IsSet() || !section.Audit.SigningKey.IsSet()) {
		return nil, problems.Sorted()
	}
	return section, nil
}

// loader holds what one load must remember across services.
type loader struct {
	catalog       *Catalog
	inputs        *Inputs
	wanted        []string // Source.Services
	problems      Problems
	unusable      []string                 // the services whose type is at fault
	names         map[string]*yamldoc.Node // where each tool's name was given
	users         map[*Credential]user     // the first tool to name each credential
	prerequisites map[string]*Prerequisite
	budgets       map[string]Budget // the first entry of each name
	includedTests []*yamldoc.Node
}

func (l *loader) load(root *yamldoc.Node) {
	root = config.Only(withoutExtensions(root), rootKeys)
	checkVersion(root)
	l.catalog.Written = loadWritten(root, root, nil)
	l.catalog.Settings = config.Load(root)

	services := slices.Concat(root.Get("services").Entries(), l.included(root.Get("include")))
	if len(services) == 0 && len(l.problems) == 0 {
		root.Errorf("the catalog has no services; declare one under `services`")
	}
	l.loadServices(services)
	l.loadTests(slices.Concat(root.Get("tests").Items(), l.includedTests))
	l.checkAccounts(root)
	l.keepServices(root, l.wanted)
	l.warnOfOpenWrites()
}

func readFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, errors.New(name + " is over 32 MiB")
	}
	return content, err
}

// withoutExtensions drops the x-… keys, which are a home for anchors.
func withoutExtensions(root *yamldoc.Node) *yamldoc.Node {
	return root.Without(func(e yamldoc.Entry) bool { return strings.HasPrefix(e.Name, "x-") })
}

func checkVersion(root *yamldoc.Node) {
	if version := root.Get("version"); version != nil && version.RawText() != "1" {
		version.Errorf("this Postern reads version 1 catalogs; write `version: 1`, or upgrade Postern")
	}
}

func (l *loader) warnOfOpenWrites() {
	if l.catalog.Auth == nil || l.catalog.Auth.Grants != nil {
		return
	}
	for _, t := range l.catalog.WriteTools() {
		if len(t.Allow) > 0 {
			continue
		}
		l.warn(t.Written, rule.OpenWrite, t.declared.Problem(
			"any token with the scope %s may call %s, and many providers give any scope to whoever asks; add `auth.grants` or `allow`, or restrict the scope at the provider",
			t.Scope, t.Name))
	}
}
