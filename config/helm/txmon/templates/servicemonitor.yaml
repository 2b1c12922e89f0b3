{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "txmon.name" . }}
  labels: {{- merge (include "txmon.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name  # the rules look for job="txmon"
  selector:
    matchLabels: {{- include "txmon.selector" . | nindent 6 }}
  endpoints:
    - port: http
{{- end }}
