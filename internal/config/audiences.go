package config

import (
	"strings"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

const sharedAudience = "both servers have this audience, so they would accept each other's tokens; give each its own, or have `require` name a claim with another value for each, as {scope: {read: A, write: B}}"

// audiences returns the two servers' audiences, and whether they alone keep the servers' tokens apart.
func (i Issuer) audiences(c *Settings) (read, write setting.Setting, alone bool) {
	if c.Read == nil || c.Write == nil {
		return read, write, false
	}
	if read = i.Audience[ReadSide]; !read.IsSet() {
		read = c.Read.URL
	}
	if write = i.Audience[WriteSide]; !write.IsSet() {
		write = c.Write.URL
	}
	for path, value := range i.Require[ReadSide] {
		if other, required := i.Require[WriteSide][path]; required && other != value {
			return read, write, false
		}
	}
	return read, write, true
}

func checkAudiencesApart(root *yamldoc.Node, c *Settings) {
	for _, item := range root.Get("auth").Get("issuers").Items() {
		if read, write, alone := loadIssuer(item).audiences(c); alone && read.SameSource(write) && item.Get("audience") != nil {
			item.Get("audience").Errorf(sharedAudience)
		}
	}
}

// CheckAudiences finds what loading cannot: two variables or files that hold
// one audience. It passes where this process cannot read both.
func (c *Settings) CheckAudiences(i Issuer) error {
	read, write, alone := i.audiences(c)
	if !alone {
		return nil
	}
	readText, _ := read.Resolve()
	if writeText, _ := write.Resolve(); oneAudience(readText, writeText) {
		return write.Errorf(sharedAudience)
	}
	return nil
}

// oneAudience ignores a last slash, as a server does in its own URL.
func oneAudience(a, b string) bool {
	return a != "" && strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/")
}
