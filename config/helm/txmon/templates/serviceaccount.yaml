apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "txmon.name" . }}
  labels: {{- include "txmon.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: false
