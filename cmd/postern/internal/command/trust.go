package command

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
)

// maxSmallFileBytes is far above any key or cursor, and stops a path such as /dev/zero.
const maxSmallFileBytes = 64 << 10

// trust is the flags that say what a chain is verified against.
type trust struct {
	keyFiles []string
	anchors  anchors
}

func (t *trust) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&t.keyFiles, "key", nil, "a public key's file, `PUB`; repeat it for a chain that several keys signed")
	cmd.Flags().Var(&t.anchors, "anchor", "a head that the chain must hold, from the write server's log or an earlier run; may be repeated")
}

func (t trust) options() (audit.VerifyOptions, error) {
	options := audit.VerifyOptions{Anchors: t.anchors}
	for _, path := range t.keyFiles {
		text, err := readSmallFile(path)
		if err != nil {
			return options, err
		}
		key, err := audit.ParsePublicKey(text)
		if err != nil {
			return options, fmt.Errorf("%s: %w", path, err)
		}
		options.Keys = append(options.Keys, key)
	}
	return options, nil
}

func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSmallFileBytes))
}

// anchors is a flag that may be repeated.
type anchors []audit.Anchor

func (a *anchors) Set(text string) error {
	anchor, err := audit.ParseAnchor(text)
	if err == nil {
		*a = append(*a, anchor)
	}
	return err
}

func (*anchors) String() string { return "" }
func (*anchors) Type() string   { return "SEQ:HASH" }
