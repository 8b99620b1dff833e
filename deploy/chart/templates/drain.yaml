{{- /* Only an upgrade that drops nodes has this hook, so any other can still repair a cluster that is down. */ -}}
{{- $name := include "braid.name" . -}}
{{- $live := lookup "apps/v1" "StatefulSet" .Release.Namespace $name -}}
{{- $before := max (dig "spec" "replicas" 0 $live) (dig "metadata" "annotations" "braid/replicas" "0" $live) | int -}}
{{- $after := int .Values.replicas -}}
{{- if gt $before $after -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-drain
  labels:
    {{- include "braid.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    # A failed Job stays, with its log, until the next try.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int .Values.drainTimeoutSeconds }}
  template:
    metadata:
      labels:
        {{- include "braid.labels" . | nindent 8 }}
        app.kubernetes.io/component: drain
    spec:
      restartPolicy: Never
      {{- include "braid.pod" . | nindent 6 }}
      containers:
        - name: drain
          {{- include "braid.container" . | nindent 10 }}
          command: [braid, remove]
          args:
            - --if-present
            # The client Service could lead to a departing pod.
            - --addr={{ $name }}-0.{{ include "braid.domain" . }}:6379
            {{- range untilStep $after $before 1 }}
            - {{ $name }}-{{ . }}
            {{- end }}
          env:
            {{- include "braid.clientEnv" . | nindent 12 }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            {{- include "braid.secretMounts" . | nindent 12 }}
{{- end }}
