{{- range $server := include "postern.servers" . | fromJsonArray }}
{{- range .listeners }}
{{- if and $.Values.gateway.enabled .route.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "postern.metadata" (list $ .fullname $server.labels (merge dict (.route.annotations | default dict) $.Values.gateway.annotations)) }}
spec:
  parentRefs: {{- .route.parentRefs | default $.Values.gateway.parentRefs | toYaml | nindent 4 }}
  hostnames: [{{ quote .host }}]
  rules:
    - matches:
        {{- range .paths }}
        - path: {type: {{ ternary "Exact" "PathPrefix" .exact }}, value: {{ quote .path }}}
        {{- end }}
      {{- if $.Values.gateway.timeouts }}
      timeouts: {request: {{ int (.route.timeoutSeconds | default $server.stopSeconds) }}s}
      {{- end }}
      backendRefs:
        - {name: {{ $server.fullname }}, port: {{ int .port }}}
{{- end }}
{{- end }}
{{- end }}
