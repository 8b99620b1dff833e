{{- if not .Values.existingSecret -}}
{{- $name := include "braid.name" . -}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "braid.labels" . | nindent 4 }}
  annotations:
    # It stays with the volumes after helm uninstall.
    helm.sh/resource-policy: keep
# A tool that renders the chart without the cluster makes new values each time. This refuses them.
immutable: true
data:
  {{- range list "password" "cluster-secret" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
