apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "txmon.name" . }}
  labels: {{- include "txmon.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "txmon.name" . }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "txmon.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "txmon.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $checksum := dict "checksum/config" (include "txmon.config" . | sha256sum) }}
      annotations: {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "txmon.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would open the state to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: txmon
          image: {{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          env:
            - {name: TXMON_CONFIG, value: /etc/txmon/monitor.yml}  # for kubectl exec too
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.secrets.env }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:  # opening or migrating a large state takes a while
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/txmon}
            - {name: config, mountPath: /etc/txmon, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.secrets.files }}
            - {name: secrets, mountPath: /etc/txmon-secrets, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "txmon.name" . }}}
        - name: tmp
          emptyDir: {}
        {{- with .Values.secrets.files }}
        - name: secrets
          secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
        {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
