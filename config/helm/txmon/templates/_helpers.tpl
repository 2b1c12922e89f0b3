{{/* A StatefulSet's name goes into a 63-character label, with a hash after it. */}}
{{- define "txmon.name" -}}
{{- ternary .Release.Name (print .Release.Name "-txmon") (contains "txmon" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "txmon.selector" -}}
app.kubernetes.io/name: txmon
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "txmon.labels" -}}
{{ include "txmon.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The state is one level below the volume's root, which txmon does not own and cannot make private. */}}
{{- define "txmon.config" -}}
{{- $fixed := dict "state_directory" "/var/lib/txmon/state" "web" (dict "listen" "0.0.0.0:9464") -}}
{{- mergeOverwrite (deepCopy .Values.config) $fixed | toYaml -}}
{{- end -}}
