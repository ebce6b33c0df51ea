{{- range $group, $own := .Values.groups }}
{{- $settings := mergeOverwrite (deepCopy $.Values.compactor) $own }}
{{- $component := printf "compactor-%s" ($group | replace "_" "-") }}
{{- $labels := include "weir.labels" (dict "root" $ "component" $component) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $settings.maxReplicas }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "weir.pod" $ | nindent 6 }}
      containers:
        - {{- include "weir.container" $ | nindent 10 }}
          args: [compactor, "--group={{ $group }}", "--concurrency={{ $settings.concurrency }}"]
          env:
            - {name: WEIR_URL, value: "http://{{ $.Release.Name }}:{{ $.Values.server.port }}"}
            - {name: WEIR_TOKEN, valueFrom: {secretKeyRef: {name: {{ $.Values.secret }}, key: compactor-token}}}
            {{- include "weir.s3" $ | nindent 12 }}
          resources: {{ toJson $settings.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- if $settings.maxReplicas }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- $labels | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-{{ $component }}}
  minReplicas: {{ $settings.replicas }}
  maxReplicas: {{ $settings.maxReplicas }}
  metrics:
    - type: External
      external:
        metric: {name: weir_jobs_queued, selector: {matchLabels: {group: {{ $group | quote }}}}}
        target: {type: AverageValue, averageValue: {{ $settings.jobsPerReplica | quote }}}
{{- end }}
{{- end }}
