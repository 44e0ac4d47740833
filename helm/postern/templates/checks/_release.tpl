{{- define "postern.check.release" }}
{{- if not .servers }}
  no server is enabled; set read.enabled or write.enabled
{{- end }}
{{- with .root.Values.login }}
  {{- if and .enabled .external }}
    login.enabled and login.external are both true; choose one
  {{- else if and $.catalog.login (not (or .enabled .external)) }}
    the catalog has a `login` section, which nothing would serve; set login.enabled=true, or login.external=true if postern-login runs elsewhere
  {{- end }}
{{- end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .root.Release.Name) }}
  the release's name cannot start a Service's; choose one that begins with a letter and has no dot
{{- end }}
{{- end }}

{{- define "postern.check.catalog" }}
{{- $values := .root.Values.catalog }}
{{- if and $values.text $values.existingConfigMap }}
  catalog.text and catalog.existingConfigMap are both given; remove one
{{- else if not (or $values.text $values.existingConfigMap) }}
  there is no catalog; add --set-file catalog.text=postern.yaml, or set catalog.existingConfigMap
{{- else if and $values.files $values.existingConfigMap }}
  catalog.files cannot be added to an existing ConfigMap; put them in it, or use catalog.text
{{- else if regexMatch `^\S+\.ya?ml$` $values.text }}
  catalog.text is a file's name, not its text; use --set-file in place of --set
{{- else if hasKey .catalog "Error" }}
  catalog.text is not a YAML map ({{ .catalog.Error | replace "\n" " " }}); run `postern check` on it
{{- end }}

{{- $size := 0 }}
{{- range $path, $text := merge (dict "postern.yaml" $values.text) $values.files }}
  {{- $size = add $size (len $text) }}
  {{- if contains "\x00" $text }}
    the catalog's {{ $path }} is not UTF-8 text; save it as UTF-8
  {{- end }}
{{- end }}
{{- if gt $size 1048576 }}
  the catalog is over a ConfigMap's 1 MiB; mount some of its files with extraVolumes, and `include` them
{{- end }}
{{- range $path, $_ := $values.files }}
  {{- if or (eq $path "postern.yaml") (contains "__" $path) (regexMatch "_/|/_" $path) (not (regexMatch `^\w[-.\w]*(/\w[-.\w]*)*$` $path)) }}
    catalog.files cannot hold {{ quote $path }}; use a plain relative path other than postern.yaml, such as services/billing.yaml
  {{- end }}
{{- end }}

{{- if .seen }}
  {{- range .servers }}
    {{- if not .section }}
      the catalog has no `{{ .name }}` section; add one, or set {{ .name }}.enabled=false
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
