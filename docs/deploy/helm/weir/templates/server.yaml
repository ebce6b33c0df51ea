{{- $labels := include "weir.labels" (dict "root" . "component" "server") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.server.replicas }}
  strategy: {{ toJson .Values.server.strategy }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "weir.pod" . | nindent 6 }}
      containers:
        - {{- include "weir.container" . | nindent 10 }}
          args: {{ concat (list "serve") .Values.server.args | toJson }}
          env:
            - {name: WEIR_LISTEN, value: "0.0.0.0:{{ .Values.server.port }}"}
            - {name: WEIR_TOKENS_FILE, value: /etc/weir/tokens}
            - {name: WEIR_POSTGRES_URL, valueFrom: {secretKeyRef: {name: {{ .Values.secret }}, key: postgres-url}}}
            - {name: WEIR_REDIS_URL, valueFrom: {secretKeyRef: {name: {{ .Values.secret }}, key: redis-url}}}
            - {name: WEIR_S3_PUBLIC_ENDPOINT, value: {{ .Values.s3.publicEndpoint | quote }}}
            {{- include "weir.s3" . | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ .Values.server.port }}}
          # The first replica of a release migrates the database.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: {{ .Values.server.readinessPath }}, port: http}, periodSeconds: 5, timeoutSeconds: 3}
          # The Service needs a moment to stop sending requests.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {{ toJson .Values.server.resources }}
          volumeMounts:
            - {name: tokens, mountPath: /etc/weir, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tokens, secret: {secretName: {{ .Values.secret }}, items: [{key: tokens, path: tokens}]}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.server.port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
