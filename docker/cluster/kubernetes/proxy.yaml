apiVersion: apps/v1
kind: Deployment
metadata:
  name: truetick-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app: truetick-proxy}
  template:
    metadata:
      labels: {app: truetick-proxy}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nginx
          image: nginx:1.28-alpine
          args: [nginx, -c, /tmp/nginx.conf, -g, "daemon off;"]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: NODES, value: "truetick-any.$(NAMESPACE).svc.cluster.local:8765"}
            - {name: NODE_SUFFIX, value: ".truetick-nodes.$(NAMESPACE).svc.cluster.local:8765"}
            - {name: NGINX_ENTRYPOINT_LOCAL_RESOLVERS, value: "1"}
            - {name: NGINX_ENVSUBST_OUTPUT_DIR, value: /tmp}
          ports:
            - {name: game, containerPort: 8765}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          readinessProbe:
            tcpSocket: {port: game}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: template, mountPath: /etc/nginx/templates}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: template
          configMap: {name: truetick-proxy}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: truetick-proxy
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local  # Keeps each player's address, which the limits count by.
  selector: {app: truetick-proxy}
  ports:
    - {name: game, port: 8765}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: truetick-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: truetick-proxy}
