apiVersion: apps/v1
kind: Deployment
metadata:
  name: truetick-redis
spec:
  replicas: 1
  strategy: {type: Recreate}  # Two at once would each know half of the nodes.
  selector:
    matchLabels: {app: truetick-redis}
  template:
    metadata:
      labels: {app: truetick-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:8-alpine
          args: [valkey-server, --save, ""]  # The nodes refill it.
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: truetick-redis
spec:
  selector: {app: truetick-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: truetick-redis  # Whoever can write to it can send players anywhere.
spec:
  podSelector:
    matchLabels: {app: truetick-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: truetick}
