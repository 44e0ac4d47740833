version: 2
project_name: postern

builds:
  - &command
    id: postern
    binary: postern
    main: ./cmd/postern
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/postern-mcp/postern/internal/server/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - {<<: *command, id: postern-read, binary: postern-read, main: ./cmd/postern-read}
  - {<<: *command, id: postern-write, binary: postern-write, main: ./cmd/postern-write}
  - {<<: *command, id: postern-login, binary: postern-login, main: ./cmd/postern-login}

archives:
  - formats: [tar.gz]
    name_template: "postern_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]

checksum:
  name_template: checksums.txt

release:
  draft: true
  prerelease: auto
