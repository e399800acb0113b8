apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: truetick-postgres  # It has the players' saved progress. Nothing here backs it up.
spec:
  replicas: 1
  serviceName: truetick-postgres
  selector:
    matchLabels: {app: truetick-postgres}
  template:
    metadata:
      labels: {app: truetick-postgres}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 70
        fsGroup: 70
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17-alpine
          env:
            - {name: POSTGRES_USER, value: truetick}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: truetick-postgres, key: PGPASSWORD}
            # PostgreSQL needs an empty folder of its own, and a volume's top one may have lost+found.
            - {name: PGDATA, value: /var/lib/postgresql/data/saves}
          ports:
            - {name: postgres, containerPort: 5432}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          readinessProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, truetick]
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: saves, mountPath: /var/lib/postgresql/data}
            - {name: scratch, mountPath: /var/run/postgresql, subPath: run}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:  # Deleting the manifests leaves this claim, and so the saves.
    - metadata: {name: saves}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: truetick-postgres
spec:
  selector: {app: truetick-postgres}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: truetick-postgres  # Whoever can write to it can give any player anything.
spec:
  podSelector:
    matchLabels: {app: truetick-postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: truetick}
