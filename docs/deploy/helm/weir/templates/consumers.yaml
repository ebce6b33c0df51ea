{{- range $name, $own := .Values.consumers }}
{{- $settings := mergeOverwrite (deepCopy $.Values.consumer) $own }}
{{- $component := printf "consumer-%s" ($name | replace "_" "-") }}
{{- $labels := include "weir.labels" (dict "root" $ "component" $component) }}
{{- $table := required "each of consumers needs a table" $settings.table }}
{{- $topic := required "each of consumers needs a topic" $settings.topic }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $settings.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "weir.pod" $ | nindent 6 }}
      containers:
        - {{- include "weir.container" $ | nindent 10 }}
          args: {{ concat (list "consume" $table (print "--topic=" $topic) (print "--brokers=" (join "," $settings.brokers)) "--metrics-listen=0.0.0.0:9090") $settings.args | toJson }}
          env:
            - {name: WEIR_URL, value: "http://{{ $.Release.Name }}:{{ $.Values.server.port }}"}
            - {name: WEIR_TOKEN, valueFrom: {secretKeyRef: {name: {{ $settings.secret }}, key: token}}}
            - {name: WEIR_SASL_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $settings.secret }}, key: sasl-password, optional: true}}}
            - {name: WEIR_REGISTRY, valueFrom: {secretKeyRef: {name: {{ $settings.secret }}, key: registry, optional: true}}}
          ports:
            - {name: metrics, containerPort: 9090}
          resources: {{ toJson $settings.resources }}
          volumeMounts:
            - {name: secret, mountPath: /etc/weir, readOnly: true}
      volumes:
        - {name: secret, secret: {secretName: {{ $settings.secret }}}}
{{- end }}
