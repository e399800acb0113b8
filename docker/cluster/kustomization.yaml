# kubectl apply -k docker/cluster
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes/nodes.yaml, kubernetes/postgres.yaml, kubernetes/proxy.yaml, kubernetes/redis.yaml]
images:
  - name: truetick
    newName: truetick  # Your game's image, in a registry that the cluster can reach.
    newTag: "0.1.0"
configMapGenerator:
  - name: truetick
    literals:
      - TRUETICK_CLUSTER=redis://truetick-redis
      - TRUETICK_SAVES=postgresql://truetick@truetick-postgres/truetick
      - TRUETICK_BEHIND_PROXY=1
      - TRUETICK_KEEP=40GB
      - TRUETICK_LOG_FORMAT=json
  - name: truetick-proxy
    files: [nginx.conf.template]
secretGenerator:
  - name: truetick-postgres
    literals:
      - PGPASSWORD=truetick  # Choose your own before the first apply: PostgreSQL reads it only then.
