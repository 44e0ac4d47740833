{{- /* Renders nothing. Each check prints a line for each problem, and all are reported at once. */ -}}
{{- $servers := include "postern.servers" . | fromJsonArray -}}
{{- $catalog := include "postern.catalog" . | fromJson -}}
{{- $all := dict "root" . "servers" $servers "catalog" $catalog "seen" (and (not (empty .Values.catalog.text)) (not (hasKey $catalog "Error"))) -}}
{{- $problems := list -}}
{{- range $check := list "release" "catalog" "secrets" "apart" "routes" -}}
  {{- $problems = concat $problems (include (print "postern.check." $check) $all | splitList "\n") -}}
{{- end -}}
{{- range $server := $servers -}}
  {{- range $check := list "pod" "scale" "chain" "listeners" "files" "egress" -}}
    {{- $problems = concat $problems (include (print "postern.check." $check) (set $all "server" $server) | splitList "\n") -}}
  {{- end -}}
{{- end -}}
{{- $lines := list -}}
{{- range $problems }}{{ $lines = append $lines (trim .) }}{{ end -}}
{{- with $lines | compact | uniq }}{{ fail (print "\n- " (join "\n- " .)) }}{{ end -}}
