# Rendered from deploy/chart by deploy/render.sh. Before applying it, set the image, and
# create a Secret named braid with the keys password and cluster-secret.
---
# Source: braid/templates/disruption-budget.yaml
# A shard has three replicas, so it can spare one, however many nodes there are.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: braid
  labels:
    app.kubernetes.io/name: braid
    app.kubernetes.io/instance: "braid"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: braid
      app.kubernetes.io/instance: "braid"
      app.kubernetes.io/component: node

---
# Source: braid/templates/services.yaml
# For clients: any ready node.
apiVersion: v1
kind: Service
metadata:
  name: braid
  labels:
    app.kubernetes.io/name: braid
    app.kubernetes.io/instance: "braid"
spec:
  selector:
    app.kubernetes.io/name: braid
    app.kubernetes.io/instance: "braid"
    app.kubernetes.io/component: node
  ports:
    - {name: proxy, port: 6379, targetPort: proxy}
    - {name: cluster, port: 7000, targetPort: cluster}
    - {name: http, port: 8379, targetPort: http}
---
# Source: braid/templates/services.yaml
# Gives each pod its name in DNS. Nodes must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: braid-nodes
  labels:
    app.kubernetes.io/name: braid
    app.kubernetes.io/instance: "braid"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: braid
    app.kubernetes.io/instance: "braid"
    app.kubernetes.io/component: node
  ports:
    - {name: proxy, port: 6379, targetPort: proxy}
    - {name: cluster, port: 7000, targetPort: cluster}
    - {name: peer, port: 17000, targetPort: peer}

---
# Source: braid/templates/statefulset.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: braid
  labels:
    app.kubernetes.io/name: braid
    app.kubernetes.io/instance: "braid"
  annotations:
    # Outlasts kubectl scale, so that the next upgrade knows which nodes to drain.
    braid/replicas: "3"
spec:
  replicas: 3
  serviceName: braid-nodes
  # No pod can become ready alone, so none may wait for another.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: braid
      app.kubernetes.io/instance: "braid"
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        app.kubernetes.io/component: node
        app.kubernetes.io/instance: braid
        app.kubernetes.io/name: braid
    spec:
      # A Service named braid would set BRAID_PORT, which is the flag --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      volumes:
        - name: secret
          secret:
            secretName: "braid"
            defaultMode: 0440
            # Listed, so that a missing key is named in the pod's events.
            items:
              - {key: password, path: password}
              - {key: cluster-secret, path: cluster-secret}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: braid
                  app.kubernetes.io/instance: "braid"
                  app.kubernetes.io/component: node
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: braid
                    app.kubernetes.io/instance: "braid"
                    app.kubernetes.io/component: node
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: braid
                    app.kubernetes.io/instance: "braid"
                    app.kubernetes.io/component: node
      containers:
        - name: braid
          image: "braid:local"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          command: [braid, serve]
          args:
            - --dir=/data/braid
            - --name=$(POD_NAME)
            - --bind=0.0.0.0
            - --advertise=$(POD_NAME).braid-nodes.$(POD_NAMESPACE).svc.cluster.local
            # The founders are the first three pods, however many there are.
            - --join=braid-0.braid-nodes.$(POD_NAMESPACE).svc.cluster.local,braid-1.braid-nodes.$(POD_NAMESPACE).svc.cluster.local,braid-2.braid-nodes.$(POD_NAMESPACE).svc.cluster.local
            - --shards=3
            - --memory=512MiB
            - --cluster-secret-file=/etc/braid/secret/cluster-secret
          # With these, commands run by kubectl exec need no flags.
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: BRAID_PASSWORD_FILE
              value: /etc/braid/secret/password
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: BRAID_ADDR
              value: $(POD_NAME).braid-nodes.$(POD_NAMESPACE).svc.cluster.local:6379
          ports:
            - {name: proxy, containerPort: 6379}
            - {name: cluster, containerPort: 7000}
            - {name: http, containerPort: 8379}
            - {name: peer, containerPort: 17000}
          # HTTP is served once the replicas are open, which may take long on a large, slow disk.
          startupProbe:
            httpGet: {path: /livez, port: http, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /livez, port: http, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            # Lets the Service stop sending connections before the ports close.
            preStop:
              sleep: {seconds: 2}
          resources:
            requests:
              cpu: "500m"
              memory: 768Mi
            limits:
              memory: 768Mi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: secret
              mountPath: /etc/braid/secret
              readOnly: true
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
        resources:
          requests:
            storage: 10Gi
