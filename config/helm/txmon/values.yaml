image:
  repository: ""  # required: build the Dockerfile and push it to your registry
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs a single Kafka source with a state_topic.
replicas: 1

# monitor.yml, as in docs/configuration.md. The chart sets state_directory and web.listen.
# It is stored in a ConfigMap, so write each secret as ${NAME} or ${file:/etc/txmon-secrets/NAME}.
config:
  sources: []

# The names of Secrets that already exist.
secrets:
  env: ""  # its keys become environment variables
  files: ""  # its keys become files in /etc/txmon-secrets, for certificates and tokens
env: []

# Each worker's volume, for the models, the positions and the history.
storage:
  size: 10Gi
  className: ""  # the cluster's default

serviceAccount:
  annotations: {}  # such as eks.amazonaws.com/role-arn

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

# These two need the Prometheus Operator. Its selectors say which labels they need.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
