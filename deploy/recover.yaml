# Runs braid recover on the volume of a stopped node, when a majority is lost for good.
# Read docs/operations.md first. Set the image and the claim, and remove --dry-run to go through with it.
apiVersion: v1
kind: Pod
metadata:
  name: braid-recover
spec:
  restartPolicy: Never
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
  containers:
    - name: recover
      image: braid:local
      command: [braid, recover]
      args:
        - --dir=/data/braid
        - --dry-run
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: data
          mountPath: /data
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data-braid-0
