# `ergtop serve` on each node that has NVIDIA's GPUs; see docs/kubernetes.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ergtop-nvidia
  labels: {app.kubernetes.io/name: ergtop}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ergtop, app.kubernetes.io/component: nvidia}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ergtop, app.kubernetes.io/component: nvidia}
    spec:
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # It mounts the driver's library and the devices, and takes no GPU from the other pods.
      runtimeClassName: nvidia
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
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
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
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: names, mountPath: /var/log/containers, readOnly: true}
      volumes:
        # Only the names of these links are read. The logs that they lead to are not mounted.
        - name: names
          hostPath: {path: /var/log/containers, type: Directory}
