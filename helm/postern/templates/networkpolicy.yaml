{{- $servers := include "postern.servers" . | fromJsonArray }}
{{- $internal := 0 }}
{{- range $servers }}{{ $internal = .internal | default $internal }}{{ end }}
{{- range $server := $servers }}
{{- $policy := .values.networkPolicy }}
{{- if $policy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "postern.metadata" (list $ .fullname .labels dict) }}
spec:
  podSelector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range .listeners }}
        - port: {{ int .port }}
        {{- end }}
      from: {{- include "postern.peers" $policy.from | nindent 8 }}
        {{- if eq .name "login" }}
        {{- range list "read" "write" }}
        - podSelector:
            matchLabels: {{- include "postern.selector" (list $ .) | fromJson | toYaml | nindent 14 }}
        {{- end }}
        {{- end }}
    {{- with .internal }}
    - ports: [{port: {{ int . }}}]
      from:
        {{- range list "read" "write" }}
        - podSelector:
            matchLabels: {{- include "postern.selector" (list $ .) | fromJson | toYaml | nindent 14 }}
        {{- end }}
    {{- end }}
    - ports:
        - port: {{ int .values.ports.admin }}
      from: {{- include "postern.peers" $policy.adminFrom | nindent 8 }}
        - podSelector:
            matchLabels: {{- include "postern.selector" (list $ "test") | fromJson | toYaml | nindent 14 }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if $policy.allowHttps }}
    - ports: [{port: 443}]
    {{- end }}
    {{- if and $.Values.login.enabled (ne .name "login") }}
    - ports: [{port: {{ int $.Values.login.ports.login }}}{{ with $internal }}, {port: {{ int . }}}{{ end }}]
      to:
        - podSelector:
            matchLabels: {{- include "postern.selector" (list $ "login") | fromJson | toYaml | nindent 14 }}
    {{- end }}
    {{- with $policy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
