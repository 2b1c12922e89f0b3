{{- if not .Values.config.sources }}
{{- fail "config.sources is empty. List what txmon should read, as in docs/configuration.md." }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not (first .Values.config.sources).state_topic) }}
{{- fail "Each replica would send the same alerts. Set replicas: 1, or use a Kafka source with a state_topic." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "txmon.name" . }}
  labels: {{- include "txmon.labels" . | nindent 4 }}
data:
  monitor.yml: |
    {{- include "txmon.config" . | nindent 4 }}
