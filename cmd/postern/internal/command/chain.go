package command

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/writeserver"
)

const pruneStoreVariable = "POSTERN_PRUNE_STORE"

// chainSection is a catalog's `write` section, or else one for the chain that dev keeps for it.
type chainSection struct {
	*config.Write
	file  string
	byDev bool
	// store, if set, stands in for the section's own.
	store string
}

// findChain reads no more of the catalog than where its chain is, so no fault in the rest can hold up an operator.
func findChain(file string) (s chainSection, err error) {
	s.file = file
	if s.Write, err = catalog.LoadAudit(file); err != nil || s.Write != nil {
		return s, err
	}
	state, err := dev.StateOf(file)
	at := setting.Origin{Place: file}
	s.Write = &config.Write{Audit: config.Audit{Store: setting.Literal(state.Store(), at), SigningKey: setting.File(state.Key(keys.AuditPrivate), at)}}
	s.byDev = true
	return s, err
}

// openChain opens a catalog's chain for reading. It resolves no secret but the store's address.
func openChain(cmd *cobra.Command, file string) (*audit.Chain, error) {
	s, err := findChain(file)
	if err != nil {
		return nil, err
	}
	return s.open(cmd, true)
}

func storeFlag(cmd *cobra.Command, store *string) {
	cmd.Flags().StringVar(store, "store", "", "the store's `URL` with a login that may DELETE (default $"+pruneStoreVariable+", or else the catalog's)")
}

// deleting takes the value of storeFlag.
func (s chainSection) deleting(store string) chainSection {
	s.store = strings.TrimSpace(cmp.Or(store, os.Getenv(pruneStoreVariable)))
	return s
}

func (s chainSection) open(cmd *cobra.Command, readOnly bool) (_ *audit.Chain, err error) {
	options := audit.Options{Store: s.store, Logger: warnings(cmd)}
	if s.store == "" {
		if s.byDev {
			terminal.NewPrinter(cmd.ErrOrStderr()).Line("%s has no write section, so this uses the chain that 'postern dev' keeps for it.", s.file)
		}
		if options.Store, err = s.Audit.ResolveStore(); err != nil {
			return nil, err
		}
	}
	if readOnly {
		return audit.Open(cmd.Context(), options)
	}
	key, err := s.signingKey()
	if err != nil {
		return nil, err
	}
	// Look first, since a chain that can sign would create a missing store.
	reader, err := audit.Open(cmd.Context(), options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(reader.Ping(cmd.Context()), reader.Close()); err != nil {
		return nil, err
	}
	options.SigningKey = key
	return audit.Open(cmd.Context(), options)
}

func (s chainSection) signingKey() (ed25519.PrivateKey, error) {
	pem, err := s.Audit.SigningKey.Resolve()
	if err != nil {
		return nil, err
	}
	key, err := audit.ParsePrivateKey([]byte(pem))
	if err != nil {
		return nil, s.Audit.SigningKey.Errorf("%w", err)
	}
	return key, nil
}

// withWriteOptions leads the write server's functions to the catalog's own stores, or else to those that dev keeps for it.
func withWriteOptions(cmd *cobra.Command, file string, use func(writeserver.Options) error) error {
	s, err := findChain(file)
	if err != nil {
		return err
	}
	options := writeserver.Options{Catalog: file, Logger: warnings(cmd)}
	if s.byDev {
		var stop func()
		if options.Overrides, stop, err = dev.WriteSection(file); err != nil {
			return err
		}
		defer stop()
	}
	return use(options)
}
