{{- range $server := include "postern.servers" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
{{ include "postern.metadata" (list $ .fullname .labels .values.service.annotations) }}
spec:
  selector: {{- toYaml .selector | nindent 4 }}
  ports:
    {{- range .listeners }}
    - {name: {{ .name }}, port: {{ int .port }}, targetPort: {{ .name }}, appProtocol: {{ ternary "https" "http" .tls }}}
    {{- end }}
    {{- with .internal }}
    - {name: internal, port: {{ int . }}, targetPort: internal}
    {{- end }}
    - {name: admin, port: {{ int .values.ports.admin }}, targetPort: admin, appProtocol: http}
{{- end }}
