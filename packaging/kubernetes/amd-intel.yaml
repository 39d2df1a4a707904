# `ergtop serve` on each node that you have labelled as having AMD's or Intel's GPUs; see docs/kubernetes.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ergtop-amd-intel
  labels: {app.kubernetes.io/name: ergtop}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ergtop, app.kubernetes.io/component: amd-intel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ergtop, app.kubernetes.io/component: amd-intel}
    spec:
      nodeSelector: {ergtop/amd-intel: "true"}
      tolerations:
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: gpu.intel.com/i915, operator: Exists, effect: NoSchedule}
      # The drivers name processes by the node's PIDs.
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: ergtop
          image: ergtop  # Name the place that you pushed it to.
          args: [serve, "--listen=:9835", --names=dcgm, --node-name=$(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 9835}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            # Clients are found through other users' descriptors, and Kubernetes gives
            # capabilities only to root.
            runAsUser: 0
            runAsGroup: 0
            capabilities: {drop: [ALL], add: [DAC_READ_SEARCH, SYS_PTRACE]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: names, mountPath: /var/log/containers, readOnly: true}
      volumes:
        # Only the names of these links are read. The logs that they lead to are not mounted.
        - name: names
          hostPath: {path: /var/log/containers, type: Directory}
