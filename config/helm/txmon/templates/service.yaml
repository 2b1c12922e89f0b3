apiVersion: v1
kind: Service
metadata:
  name: {{ include "txmon.name" . }}
  labels: {{- include "txmon.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # the status page says why a worker is not ready
  selector: {{- include "txmon.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
