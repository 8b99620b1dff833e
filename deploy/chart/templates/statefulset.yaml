{{- $name := include "braid.name" . -}}
{{- $domain := include "braid.domain" . -}}
{{- $memory := include "braid.memoryMiB" . | int -}}
{{- $limit := printf "%dMi" (div (mul $memory 3) 2) -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecret) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels:
    {{- include "braid.labels" . | nindent 4 }}
  annotations:
    # Outlasts kubectl scale, so that the next upgrade knows which nodes to drain.
    braid/replicas: {{ int .Values.replicas | quote }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-nodes
  # No pod can become ready alone, so none may wait for another.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "braid.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "braid.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "braid.pod" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          {{- if eq .Values.antiAffinity "required" }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "braid.selector" . | nindent 18 }}
          {{- end }}
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels:
                    {{- include "braid.selector" $ | nindent 20 }}
            {{- end }}
      containers:
        - name: braid
          {{- include "braid.container" . | nindent 10 }}
          command: [braid, serve]
          args:
            - --dir=/data/braid
            - --name=$(POD_NAME)
            - --bind=0.0.0.0
            - --advertise=$(POD_NAME).{{ $domain }}
            # The founders are the first three pods, however many there are.
            - --join={{ $name }}-0.{{ $domain }},{{ $name }}-1.{{ $domain }},{{ $name }}-2.{{ $domain }}
            - --shards={{ int .Values.shards }}
            - --memory={{ $memory }}MiB
            - --cluster-secret-file=/etc/braid/secret/cluster-secret
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/braid/tls/tls.crt
            - --tls-key=/etc/braid/tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # With these, commands run by kubectl exec need no flags.
          env:
            {{- include "braid.clientEnv" . | nindent 12 }}
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: BRAID_ADDR
              value: $(POD_NAME).{{ $domain }}:6379
          ports:
            - {name: proxy, containerPort: 6379}
            - {name: cluster, containerPort: 7000}
            - {name: http, containerPort: 8379}
            - {name: peer, containerPort: 17000}
          # HTTP is served once the replicas are open, which may take long on a large, slow disk.
          startupProbe:
            httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            # Lets the Service stop sending connections before the ports close.
            preStop:
              sleep: {seconds: 2}
          resources:
            requests:
              cpu: {{ quote .Values.cpu }}
              memory: {{ $limit }}
            limits:
              memory: {{ $limit }}
          volumeMounts:
            - name: data
              mountPath: /data
            {{- include "braid.secretMounts" . | nindent 12 }}
  # Volumes outlive their pods, so scaling down by mistake or uninstalling destroys nothing.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
