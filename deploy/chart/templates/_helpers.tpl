{{/* The name of the StatefulSet and the client Service. A longer one would make a pod's revision label invalid. */}}
{{- define "braid.name" -}}
{{- $name := ternary .Release.Name (printf "%s-braid" .Release.Name) (contains "braid" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" $name) -}}
{{- fail (printf "choose another release name: %q must start with a letter, have no dots, and be at most 52 characters long" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "braid.labels" -}}
app.kubernetes.io/name: braid
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Selects the nodes, and not the pod that drains them. */}}
{{- define "braid.selector" -}}
{{ include "braid.labels" . }}
app.kubernetes.io/component: node
{{- end -}}

{{- define "braid.secret" -}}
{{ .Values.existingSecret | default (include "braid.name" .) }}
{{- end -}}

{{/* What follows a pod's name in DNS. The kubelet fills the namespace in, so rendered manifests fit any. */}}
{{- define "braid.domain" -}}
{{ include "braid.name" . }}-nodes.$(POD_NAMESPACE).svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "braid.memoryMiB" -}}
{{- $size := mulf (regexFind "^[0-9.]+" .Values.memory) (ternary 1024 1 (contains "Gi" .Values.memory)) | int -}}
{{- if lt $size 128 -}}
{{- fail (printf "memory is %s, and must be 128Mi or more" .Values.memory) -}}
{{- end -}}
{{- $size -}}
{{- end -}}

{{/* The part of a pod's spec that the nodes and the drain share. It ends in the list of volumes. */}}
{{- define "braid.pod" -}}
# A Service named braid would set BRAID_PORT, which is the flag --port.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  {{- with .Values.userID }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with index $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
volumes:
  - name: secret
    secret:
      secretName: {{ include "braid.secret" . | quote }}
      defaultMode: 0440
      # Listed, so that a missing key is named in the pod's events.
      items:
        - {key: password, path: password}
        - {key: cluster-secret, path: cluster-secret}
  {{- with .Values.tlsSecret }}
  - name: tls
    secret:
      secretName: {{ quote . }}
      defaultMode: 0440
      items:
        - {key: tls.crt, path: tls.crt}
        - {key: tls.key, path: tls.key}
        - {key: ca.crt, path: ca.crt}
  {{- end }}
{{- end -}}

{{- define "braid.container" -}}
image: {{ required "set image to the one that you built from deploy/Dockerfile: --set image=NAME:TAG" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}

{{/* What a command needs to reach the cluster: these variables, and the mounts below. */}}
{{- define "braid.clientEnv" -}}
- name: POD_NAMESPACE
  valueFrom:
    fieldRef:
      fieldPath: metadata.namespace
- name: BRAID_PASSWORD_FILE
  value: /etc/braid/secret/password
{{- if .Values.tlsSecret }}
- name: BRAID_TLS_CA
  value: /etc/braid/tls/ca.crt
{{- end }}
{{- end -}}

{{- define "braid.secretMounts" -}}
- name: secret
  mountPath: /etc/braid/secret
  readOnly: true
{{- if .Values.tlsSecret }}
- name: tls
  mountPath: /etc/braid/tls
  readOnly: true
{{- end }}
{{- end -}}
