// Package docs_test follows the links of the repository's Markdown files.
package docs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	t.Parallel()
	pages := readPages(t, os.DirFS(".."))
	for _, fault := range brokenLinks(os.DirFS(".."), pages) {
		t.Error(fault)
	}
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !slices.Contains(pages["README.md"].links, name) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	t.Parallel()
	files := fstest.MapFS{
		"a.md": {Data: []byte("# A\n[ok](in/b.md#the-dry_run-flag) [ok](in/b.md#twice-1) [ok](#a) [ok](in) [ok](https://example.com/x.md)\n\n" +
			"`[code](none.md)`\n\n| x |\n| - |\n| [bad](none.md) ![bad](none.png) [bad](in/b.md#comment) [bad](#b) |\n")},
		"in/b.md": {Data: []byte("# The `dry_run` flag?\n## Twice\n## Twice\n```sh\n# comment\n```\n[ok](../a.md)\n")},
	}
	want := []string{
		"a.md: #b: no such heading", "a.md: in/b.md#comment: no such heading",
		"a.md: none.md: no such file", "a.md: none.png: no such file",
	}
	if got := brokenLinks(files, readPages(t, files)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type page struct{ links, anchors []string }

func readPages(t *testing.T, files fs.FS) map[string]page {
	t.Helper()
	pages := map[string]page{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", ".tools", "dist", "node_modules"}, entry.Name()) {
			return fs.SkipDir
		}
		if path.Ext(name) != ".md" {
			return nil
		}
		source, readErr := fs.ReadFile(files, name)
		pages[name], err = parse(source)
		return errors.Join(readErr, err)
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func parse(source []byte) (p page, _ error) {
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err := ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchor(string(node.Lines().Value(source)), p.anchors))
		}
		return ast.WalkContinue, nil
	})
	return p, err
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor names a heading as GitHub does.
func anchor(heading string, taken []string) string {
	plain := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	name := plain
	for n := 1; slices.Contains(taken, name); n++ {
		name = fmt.Sprintf("%s-%d", plain, n)
	}
	return name
}

func brokenLinks(files fs.FS, pages map[string]page) (faults []string) {
	for name, p := range pages {
		for _, link := range p.links {
			if err := follow(files, pages, name, link); err != nil {
				faults = append(faults, fmt.Sprintf("%s: %s: %v", name, link, err))
			}
		}
	}
	slices.Sort(faults)
	return faults
}

func follow(files fs.FS, pages map[string]page, from, link string) error {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err
	}
	target := from
	if to.Path != "" {
		target = path.Join(path.Dir(from), to.Path)
	}
	if _, err := fs.Stat(files, target); err != nil {
		return errors.New("no such file")
	}
	if to.Fragment != "" && !slices.Contains(pages[target].anchors, to.Fragment) {
		return errors.New("no such heading")
	}
	return nil
}
