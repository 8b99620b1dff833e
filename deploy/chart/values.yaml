# Required: the image built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Nodes: 3 or more. An upgrade that lowers this first drains the departing pods.
replicas: 3
# How long that may take. Give helm a --timeout at least as long.
drainTimeoutSeconds: 3600

# The shards of a new cluster. With 1, any keys can share a transaction.
shards: 3

# Each node's budget, in Mi or Gi. The container requests, and is limited to, one and a half
# times this: the rest is for the page cache and for commands run with kubectl exec.
memory: 512Mi
# A request. There is no limit, since a throttled leader misses its heartbeats.
cpu: 500m

# Each node's volume. Kubernetes lets no upgrade change these.
storage:
  size: 10Gi
  className: ""

# A Secret with the keys password and cluster-secret. Without one, the chart generates both
# and keeps them. Tools that only render the chart, such as Argo CD, need this.
existingSecret: ""

# A Secret with the keys tls.crt, tls.key and ca.crt, which turns on TLS for clients and HTTP.
tlsSecret: ""

# required: no two pods share a machine. preferred: they may, for a trial on one machine.
antiAffinity: required
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# The user and group of the process. null leaves them to the platform, as OpenShift needs.
userID: 65532

clusterDomain: cluster.local

# More flags for braid serve, such as --log-level=debug.
extraArgs: []
