{{- define "weir.labels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "weir.pod" -}}
serviceAccountName: {{ .Values.serviceAccountName }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
# A Service named weir would otherwise set variables that start with WEIR_.
enableServiceLinks: false
terminationGracePeriodSeconds: 40
securityContext: {runAsNonRoot: true, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "weir.container" -}}
name: weir
image: {{ .Values.image | quote }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- define "weir.s3" -}}
- {name: WEIR_S3_ENDPOINT, value: {{ required "s3.endpoint is the object store's URL" .Values.s3.endpoint | quote }}}
- {name: WEIR_S3_REGION, value: {{ .Values.s3.region | quote }}}
- {name: WEIR_S3_BUCKET, value: {{ .Values.s3.bucket | quote }}}
- {name: WEIR_S3_ACCESS_KEY, valueFrom: {secretKeyRef: {name: {{ .Values.secret }}, key: s3-access-key, optional: true}}}
- {name: WEIR_S3_SECRET_KEY, valueFrom: {secretKeyRef: {name: {{ .Values.secret }}, key: s3-secret-key, optional: true}}}
{{- end }}
