{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "txmon.name" . }}-dashboard
  labels: {{- merge (include "txmon.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  txmon.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
