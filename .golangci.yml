version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        # Its types stay: the exported API has RawMessage, and the schema validator needs Number.
        - pkg: ^(encoding/json|github\.com/go-jose/go-jose/v4/json)$
          pattern: ^json\.(Marshal|MarshalIndent|Unmarshal|NewEncoder|NewDecoder|Valid|Compact|Indent|HTMLEscape)$
          msg: use github.com/go-json-experiment/json
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # gofunc reads and writes a Go tool's own types, which are promised encoding/json's rules and its Number.
      - path: (_test\.go$|^e2e/|^examples/|^internal/catalog/gofunc/)
        linters:
          - forbidigo
    paths:
      - node_modules

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  build-tags:
    - bench
    - soak
  allow-serial-runners: true
