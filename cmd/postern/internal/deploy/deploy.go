// Package deploy writes what the Helm chart needs to serve a catalog that runs
// under `postern dev`. It touches no cluster, and reads no secret of the author's.
package deploy

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/newfiles"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// What a deployment's folder holds.
const (
	catalogDir  = "catalog"
	mainFile    = "postern.yaml"
	valuesFile  = "values.yaml"
	siteFile    = "site.yaml"
	serversFile = "servers.yaml"
	secretsDir  = "secrets"
	keysDir     = "secrets/keys"
)

// Options says what to deploy, and where people will find it.
type Options struct {
	Catalog, Dir string
	Host, Issuer string
	// Release is the name that Helm will be given.
	Release string
	// Login puts postern-login in front of the issuer, as a catalog with a `login` section always does.
	Login bool
	// Writers is a rule over `caller`. With none, nobody may write.
	Writers string
}

var (
	hostName    = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)*[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	releaseName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`)
)

// Check finds what is wrong with the options alone. It quotes no URL, which may hold a password.
func (o Options) Check() error {
	var problems []error
	if !hostName.MatchString(o.Host) || len(o.Host) > 253 || safehttp.IsLoopback(o.Host) {
		problems = append(problems, errors.New("--host takes a public DNS name in lower case, with no scheme, port or path, such as mcp.example.com"))
	}
	if u, err := setting.Literal(o.Issuer, setting.Origin{}).ResolveURL(); err != nil || u.Scheme != "https" || isLoopback(u) {
		problems = append(problems, errors.New("--issuer takes the https URL that the provider's tokens give in iss, such as https://login.example.com; a pod cannot reach one on loopback"))
	}
	if !releaseName.MatchString(o.Release) {
		problems = append(problems, errors.New("--release takes up to 40 small letters, digits and dashes, starting with a letter"))
	}
	if o.Writers != "" {
		if _, err := expr.NewScope(expr.Fields{"caller": expr.Caller}).Condition(o.Writers); err != nil {
			problems = append(problems, fmt.Errorf("--writers: %w", err))
		}
	}
	return errors.Join(problems...)
}

func isLoopback(u *url.URL) bool {
	return safehttp.IsLoopback(u.Hostname()) || u.Hostname() == "0.0.0.0"
}

// plan is a deployment that is worked out, and not yet written.
type plan struct {
	Options
	authored *catalog.Catalog
	// servers names those that run, of read, write and login.
	servers []string
	// sections is the production catalog's root, without its services.
	sections *yamldoc.Node
	// replaced names the author's keys that production does not take.
	replaced []string
	needs    []*need
	// files is the production catalog, by path.
	files      map[string]string
	production *catalog.Catalog
	problems   catalog.Problems
}

// Write writes the deployment into o.Dir, or refreshes the one there. If the
// catalog cannot go to a pod, the error is a catalog.Problems, and nothing is written.
func Write(o Options) (*Report, error) {
	authored, inputs, err := catalog.LoadWithInputs(catalog.Source{File: o.Catalog})
	if err != nil {
		return nil, err
	}
	p := &plan{Options: o, authored: authored}
	if err := p.checkFolder(inputs.Files()); err != nil {
		return nil, err
	}
	if err := p.planSections(); err != nil {
		return nil, err
	}
	if p.findNeeds(); len(p.problems) > 0 {
		return nil, p.problems.Sorted()
	}
	if err := p.planFiles(inputs.Files()); err != nil {
		return nil, err
	}
	values, err := p.values()
	if err != nil {
		return nil, err
	}
	secrets, err := p.writeSecrets()
	if err != nil {
		return nil, err
	}
	return p.report(secrets), p.writeFolder(values)
}

func (p *plan) path(name string) string { return filepath.Join(p.Dir, filepath.FromSlash(name)) }

func (p *plan) runs(server string) bool { return slices.Contains(p.servers, server) }

func (p *plan) url(path string) string { return "https://" + p.Host + path }

// refuse notes what cannot go to production.
func (p *plan) refuse(n *yamldoc.Node, format string, a ...any) {
	p.problems = append(p.problems, n.Problem(format, a...))
}

// stamp starts each file that the next run may replace.
const stamp = "# Written by `postern deploy`, which replaces it on each run.\n"

// checkFolder keeps a run from replacing what it did not write.
func (p *plan) checkFolder(inputs []string) error {
	for replaced, stamped := range map[string]string{valuesFile: valuesFile, catalogDir: catalogDir + "/" + mainFile} {
		content, _ := os.ReadFile(p.path(stamped))
		if exists(p.path(replaced)) && !strings.Contains(string(content), strings.TrimSpace(stamp)) {
			return fmt.Errorf("%s is not one that this command wrote, so nothing was written; name another folder", p.path(replaced))
		}
	}
	written, err := os.Stat(p.path(catalogDir))
	for _, file := range inputs {
		if catalog.IsStream(file) {
			return fmt.Errorf("%s is a pipe, which cannot be copied; save it as a file", file)
		}
		for dir, _ := filepath.Abs(file); err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if info, _ := os.Stat(dir); os.SameFile(info, written) {
				return fmt.Errorf("%s lies in the folder that this command replaces; name the catalog that you edit with -c", file)
			}
		}
	}
	return nil
}

// writeFolder writes all but the secrets. The operator's two files are never replaced.
func (p *plan) writeFolder(values string) error {
	if err := os.RemoveAll(p.path(catalogDir)); err != nil {
		return err
	}
	err := errors.Join(writeTree(p.path(catalogDir), p.files), newfiles.Replace(p.path(valuesFile), values, 0o644))
	for name, text := range map[string]string{siteFile: p.site(), serversFile: serversTemplate} {
		if !exists(p.path(name)) {
			err = errors.Join(err, newfiles.Replace(p.path(name), text, 0o644))
		}
	}
	return err
}

func writeTree(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
