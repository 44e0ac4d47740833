package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

func load(t *testing.T, text string) error {
	t.Helper()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte("auth: {issuers: [{url: 'https://id.example.com'}]}\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := catalog.Load(catalog.Source{File: file})
	return err
}

func TestWhatHostsAndOriginsMayList(t *testing.T) {
	for key, entries := range map[string]map[string]bool{
		"origins": {
			"https://app.example.com": true, "https://app.example.com:8443/": true, "vscode-file://vscode-app": true,
			"*": false, "null": false, "app.example.com": false, "//app.example.com": false, "https://*.example.com": false,
			"https://app.example.com/a": false, "https://app.example.com?a": false, "https://me@app.example.com": false, "https://äpp.example.com": false,
		},
		"hosts": {
			"postern.svc": true, "postern.svc:8080": true, "[fd00::1]:8080": true,
			"*": false, "https://postern.svc": false, "postern.svc/a": false, "postern.svc:http": false, ":8080": false,
		},
	} {
		for entry, valid := range entries {
			err := load(t, fmt.Sprintf("read: {url: 'https://mcp.example.com', %s: [%q]}", key, entry))
			if refused := err != nil && strings.Contains(err.Error(), "no wildcard"); refused == valid {
				t.Errorf("%s: %s: got %v", key, entry, err)
			}
		}
	}
}

func TestALastSlashDoesNotKeepTheServersApart(t *testing.T) {
	err := load(t, "read: {url: 'https://mcp.example.com/a'}\nwrite: {url: 'https://mcp.example.com/a/'}")
	if err == nil || !strings.Contains(err.Error(), "both servers have this URL") {
		t.Errorf("got %v", err)
	}
}
