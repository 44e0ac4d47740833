// Package config reads the servers' own sections of a catalog file: auth, login,
// read, write and limits. It also reads the kinds of key that tools share with them.
// It opens no secret or connection.
package config

import (
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Settings is the servers' sections. It does not change once it is loaded.
type Settings struct {
	// Auth, Login, Read and Write are nil where the section is absent. With a
	// Login there is an Auth, which lists it among its issuers.
	Auth   *Auth
	Login  *Login
	Read   *Read
	Write  *Write
	Limits value.Limits
	// Accounts is `login.accounts`, by name. A catalog for `postern dev` may have them with no Login.
	Accounts map[string]*Account

	root *yamldoc.Node
}

// Load reads the sections under root, and notes each fault on its node.
func Load(root *yamldoc.Node) Settings {
	c := &Settings{root: root}
	c.Limits = loadLimits(root.Get("limits"))
	c.Login, c.Accounts = loadLogin(root.Get("login"))
	c.Auth = loadAuth(authWithLogin(root, c.Login))
	markLoginIssuer(c)
	c.Read = loadRead(root.Get("read"))
	c.Write = loadWrite(root.Get("write"), c.Login)
	checkServersApart(root, c)
	checkAudiencesApart(root, c)
	checkLoginApart(root, c)
	checkAccountSecretsApart(root, c)
	return *c
}
