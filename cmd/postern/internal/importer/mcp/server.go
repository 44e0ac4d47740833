// Package mcp reads an MCP server's tools as a source to import.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/value"
)

// Server says how to reach an upstream: by URL or by Command.
type Server struct {
	URL                              string
	TokenEnv, TokenFile, TokenHeader string

	Command []string
	// Env names the variables that the command gets.
	Env []string

	Timeout time.Duration
}

// ambient variables are no secret, and the same for both sides.
var ambient = []string{"PATH", "HOME", "TMPDIR", "LANG"}

// Read lists the server's tools. It calls none.
func Read(ctx context.Context, s Server) (*importer.Source, error) {
	var log lastWords
	options := upstream.Options{Limits: value.DefaultLimits(), Logger: slog.New(slog.NewJSONHandler(&log, nil))}
	source := &importer.Source{Noun: "tool", Defaults: defaults}
	var err error
	if s.Command != nil {
		options.Child, err = s.child(source)
	} else {
		options.Remote, err = s.remote(source)
	}
	if err != nil {
		return nil, err
	}
	client, err := upstream.New(options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	tools, err := client.Tools(ctx)
	var extras []string
	if err == nil {
		extras, err = client.Extras(ctx)
	}
	client.Close()
	if err != nil {
		return nil, fmt.Errorf("the server gave no list of tools: %s; %s", importer.Plain(err.Error()+log.text, 2000), s.advice(err))
	}
	for _, tool := range tools {
		source.Candidates = append(source.Candidates, candidate(tool))
	}
	for _, extra := range extras {
		source.Notes = append(source.Notes, "the server's "+extra+" are left out; "+insteadOf[extra])
	}
	return source, nil
}

var insteadOf = map[string]string{
	"resources":    "to offer one, give the service `resources` over a read tool (docs/reference/resources.md)",
	"prompts":      "to offer one, write it under the service's `prompts` (docs/reference/resources.md)",
	"instructions": "put what a model needs of them in the service's `description`",
}

func (s Server) advice(err error) string {
	refusal, refused := errors.AsType[*upstream.Refusal](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "see that it speaks MCP, or raise --timeout"
	case s.Command != nil:
		return "see that the command runs, and name each variable that it needs with --env, such as PATH,HOME"
	case refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden):
		return "give a token that it accepts with --token-env NAME or --token-file FILE; " +
			"if each person signs in there, import with your own, and then change the credentials to `account` (docs/reference/accounts.md)"
	default:
		return "see that the URL is its Streamable HTTP endpoint, which often ends in /mcp"
	}
}

func (s Server) remote(source *importer.Source) (*upstream.Remote, error) {
	address := setting.Literal(s.URL, setting.Origin{Place: "the server's URL"})
	resolve := address.ResolveURL
	var login credential.Options
	if token := s.token(); token != nil {
		if _, err := token(); err != nil {
			return nil, err
		}
		resolve, login.Bearer, source.Credential = address.ResolveSecureURL, token, s.login
		if s.TokenHeader != "" {
			login = credential.Options{Header: &credential.Header{Name: s.TokenHeader, Value: token}}
		}
	}
	u, err := resolve()
	if err != nil {
		return nil, err
	}
	source.Name = u.Hostname() + " upstream"
	source.Address = addressOf("url", value.String(u.String()))
	presenting, err := credential.New(login)
	return &upstream.Remote{URL: resolve, Credential: presenting}, err
}

// token does not name the variable or the file in an error, since what was given may be the token itself.
func (s Server) token() credential.Source {
	if s.TokenEnv == "" && s.TokenFile == "" {
		return nil
	}
	from, fault := setting.Env(s.TokenEnv, setting.Origin{}), "the variable that --token-env names is empty; export it"
	if s.TokenFile != "" {
		from, fault = setting.File(s.TokenFile, setting.Origin{Dir: "."}), "the file that --token-file names is empty or cannot be read; check its path"
	}
	return func() (string, error) {
		token, err := from.Resolve()
		if err != nil {
			return "", errors.New(fault)
		}
		return token, nil
	}
}

func (s Server) login(variable importer.Variable) value.Object {
	if s.TokenHeader == "" {
		return value.Object{{Name: "bearer", Value: variable("TOKEN")}}
	}
	header := value.Object{{Name: "name", Value: value.String(s.TokenHeader)}, {Name: "value", Value: variable("TOKEN")}}
	return value.Object{{Name: "header", Value: header}}
}

func (s Server) child(source *importer.Source) (*upstream.Child, error) {
	child := &upstream.Child{Command: s.Command}
	for _, name := range s.Env {
		if os.Getenv(name) == "" {
			return nil, fmt.Errorf("the variable %s is empty; export it, or take it out of --env", name)
		}
		from := setting.Env(name, setting.Origin{Place: "--env"})
		child.Env = append(child.Env, upstream.Variable{Name: name, Value: from.Resolve, Secret: !slices.Contains(ambient, name)})
	}
	source.Name = programName(s.Command)
	source.Address = addressOf("command", value.Strings(s.Command))
	if len(s.Env) > 0 {
		source.Credential = s.environment
	}
	return child, nil
}

func (s Server) environment(variable importer.Variable) value.Object {
	var env value.Object
	for _, name := range s.Env {
		if slices.Contains(ambient, name) {
			env = env.With(name, value.Object{{Name: "env", Value: value.String(name)}})
		} else {
			env = env.With(name, variable(name))
		}
	}
	return value.Object{{Name: "env", Value: env}}
}

// programName looks past a launcher, to what it starts.
func programName(command []string) string {
	generic := []string{"npx", "node", "uvx", "uv", "python", "python3", "docker", "go", "run", "index", "main", "server"}
	var name string
	for _, word := range command {
		base, _, _ := strings.Cut(filepath.Base(word), ".")
		if !strings.HasPrefix(word, "-") && !slices.Contains(generic, base) {
			name = cmp.Or(name, base)
		}
	}
	return name + " upstream"
}

func addressOf(key string, where value.Value) func(importer.Variable) value.Object {
	return func(importer.Variable) value.Object {
		return value.Object{{Name: "type", Value: value.String("mcp")}, {Name: key, Value: where}}
	}
}
