# For clients: any ready node.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "braid.name" . }}
  labels:
    {{- include "braid.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "braid.selector" . | nindent 4 }}
  ports:
    - {name: proxy, port: 6379, targetPort: proxy}
    - {name: cluster, port: 7000, targetPort: cluster}
    - {name: http, port: 8379, targetPort: http}
---
# Gives each pod its name in DNS. Nodes must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "braid.name" . }}-nodes
  labels:
    {{- include "braid.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "braid.selector" . | nindent 4 }}
  ports:
    - {name: proxy, port: 6379, targetPort: proxy}
    - {name: cluster, port: 7000, targetPort: cluster}
    - {name: peer, port: 17000, targetPort: peer}
