package dev

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

// StateSuffix after a catalog's name makes that of a folder beside it. If that
// folder exists, it holds the catalog's State.
const StateSuffix = ".state"

// State is the folder with the keys, the audit chain and the accounts that one catalog keeps
// between runs.
type State string

// StateOf returns where a catalog's state belongs. It creates nothing.
func StateOf(catalog string) (State, error) {
	path, err := filepath.Abs(catalog)
	if err != nil {
		return "", err
	}
	// Every way to name one catalog must lead to one chain, or a retry would repeat.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	if isDir(path + StateSuffix) {
		return State(path + StateSuffix), nil
	}
	home, err := stateHome()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(path))
	return State(filepath.Join(home, "postern", fmt.Sprintf("%s-%x", filepath.Base(filepath.Dir(path)), digest[:8]))), nil
}

// stateHome follows the XDG Base Directory Specification.
func stateHome() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder to keep state in (%w); set XDG_STATE_HOME", err)
	}
	return filepath.Join(home, ".local", "state"), nil
}

// Store is the address of the audit chain.
func (s State) Store() string { return "sqlite:" + filepath.Join(string(s), "audit.db") }

// Key is the path of one of the files of package keys.
func (s State) Key(name string) string { return filepath.Join(string(s), "keys", name) }

func (s State) addressFile() string { return filepath.Join(string(s), "address") }

func (s State) saveAddress(host string) error {
	return os.WriteFile(s.addressFile(), []byte(host+"\n"), 0o600)
}

// address is where `postern dev` last listened, or usually does. It is only for links.
func (s State) address() string {
	content, _ := os.ReadFile(s.addressFile())
	var last Address
	if last.Set(strings.TrimSpace(textfile.Decode(content))) != nil {
		return DefaultAddress
	}
	return last.String()
}

// stateVersion is in a folder's file `version`.
const stateVersion = "1"

// checkVersion marks a folder that has no version, and refuses one that a later release has changed.
func (s State) checkVersion() error {
	path := filepath.Join(string(s), "version")
	content, err := os.ReadFile(path)
	switch found := strings.TrimSpace(textfile.Decode(content)); {
	case errors.Is(err, fs.ErrNotExist):
		return os.WriteFile(path, []byte(stateVersion+"\n"), 0o600)
	case found != "" && found != stateVersion: // It is empty while another process writes it.
		return fmt.Errorf("%s is of version %.20q, and this release knows version %s; upgrade Postern", s, found, stateVersion)
	default:
		return err
	}
}

// create makes the keys unless they exist. They appear by a rename, so a crash
// or a second process never leaves half a set.
func (s State) create() error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	dir := s.Key("")
	if err := s.checkVersion(); err != nil || isDir(dir) {
		return err
	}
	draft, err := os.MkdirTemp(string(s), "keys-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := keys.Generate(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil && !isDir(dir) {
		return err
	}
	return nil
}

// loginSecret is that of the folder, so tokens outlive a restart.
func (s State) loginSecret() (string, keyring.Key, error) {
	text, err := os.ReadFile(s.Key(keys.Secret))
	if err != nil {
		return "", keyring.Key{}, err
	}
	key, err := keyring.NewKey(string(text))
	if err != nil {
		return "", key, fmt.Errorf("%s is cut short; restore it, or remove %s to start afresh", s.Key(keys.Secret), s)
	}
	return string(text), key, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
