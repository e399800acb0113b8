apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: truetick  # Its pods are truetick-0 and so on, which is what the proxy expects.
spec:
  replicas: 3
  serviceName: truetick-nodes
  podManagementPolicy: Parallel  # With OrderedReady, a rollback would wait for the bad pod to be ready.
  updateStrategy:
    type: RollingUpdate  # One pod at a time. One with bad rules is never ready, so an upgrade stops there.
  minReadySeconds: 35  # The next node hands rooms to this one, so DNS caches must have its new address.
  selector:
    matchLabels: {app: truetick}
  template:
    metadata:
      labels: {app: truetick}
    spec:
      enableServiceLinks: false  # They would set TRUETICK_… variables, which are options.
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45  # 20 s to hand rooms on, and 10 each for the recordings and the saves.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: truetick}
      containers:
        - name: server
          image: truetick  # Its CMD names the game.
          envFrom:  # The later one wins.
            - configMapRef: {name: truetick}
            - secretRef: {name: truetick-postgres}
            - secretRef: {name: truetick, optional: true}  # TRUETICK_PASSWORD, and any other that is secret.
          ports:
            - {name: game, containerPort: 8765}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 512Mi}  # None on CPU: a throttled process stands still for several ticks.
          startupProbe:
            httpGet: {path: /healthz, port: game}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: game}
            periodSeconds: 1
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: game}
            periodSeconds: 5
            timeoutSeconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: recordings, mountPath: /recordings}
      volumes:
        - name: recordings
          persistentVolumeClaim: {claimName: truetick-recordings}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: truetick-recordings
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: truetick-nodes  # Each by name, even while it drains.
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: truetick}
  ports:
    - {name: game, port: 8765}
---
apiVersion: v1
kind: Service
metadata:
  name: truetick-any
spec:
  selector: {app: truetick}
  ports:
    - {name: game, port: 8765}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: truetick
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: truetick}
