# A shard has three replicas, so it can spare one, however many nodes there are.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "braid.name" . }}
  labels:
    {{- include "braid.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "braid.selector" . | nindent 6 }}
