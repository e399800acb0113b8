# docker compose -f docker/cluster/compose.yaml up --build

x-locked: &locked
  restart: unless-stopped
  read_only: true
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]

x-node: &node
  <<: *locked
  build:
    context: ../..
    dockerfile: docker/Dockerfile
  command: ["serve", "${GAME:-pong}", "--behind-proxy"]
  environment:
    - TRUETICK_CLUSTER=${TRUETICK_CLUSTER:-redis://redis}
    - TRUETICK_SAVES=${TRUETICK_SAVES:-postgresql://truetick@postgres/truetick}
    - PGPASSWORD=${POSTGRES_PASSWORD:-truetick}
    - TRUETICK_PASSWORD
    - TRUETICK_ADMIN_TOKEN
    - TRUETICK_KEEP
    - TRUETICK_LIMIT
  healthcheck:  # A node with bad rules is never ready, so `up --wait` fails and an upgrade stops there.
    test: ["CMD", "python3", "-S", "/opt/truetick/healthcheck.py", "/readyz"]
    interval: 2s
    timeout: 5s
    start_period: 45s  # The trial of new rules may take 30 s.
  volumes:
    - recordings:/recordings
  networks:
    default:
      aliases: [truetick-any]
  depends_on:
    redis:
      condition: service_healthy
    postgres:
      condition: service_healthy
  stop_grace_period: 45s

services:
  # A node's name is its host's, and the proxy finds it by that.
  truetick-0: {<<: *node, hostname: truetick-0}
  truetick-1: {<<: *node, hostname: truetick-1}
  truetick-2: {<<: *node, hostname: truetick-2}

  redis:
    <<: *locked
    image: valkey/valkey:8-alpine
    command: ["valkey-server", "--save", ""]  # The nodes refill it.
    user: "999"
    healthcheck:
      test: ["CMD", "valkey-cli", "ping"]
      interval: 2s

  postgres:  # It has the players' saved progress. Only the containers of this file can reach it.
    <<: *locked
    image: postgres:17-alpine
    user: "70"
    environment:
      POSTGRES_USER: truetick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-truetick}  # It is read only when the volume is new.
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes:
      - saves:/var/lib/postgresql/data
    healthcheck:  # Over TCP, because while it sets itself up it answers on its local socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "truetick"]
      interval: 2s
      start_period: 60s

  proxy:
    <<: *locked
    image: nginx:1.28-alpine
    command: ["nginx", "-c", "/tmp/nginx.conf", "-g", "daemon off;"]
    user: "101"
    environment:
      NODES: "truetick-any:8765"
      NODE_SUFFIX: ":8765"
      NGINX_ENTRYPOINT_LOCAL_RESOLVERS: "1"
      NGINX_ENVSUBST_OUTPUT_DIR: /tmp
    tmpfs: [/tmp]
    volumes:
      - ./nginx.conf.template:/etc/nginx/templates/nginx.conf.template:ro
    ports:
      - "${LISTEN:-127.0.0.1}:8765:8765"

volumes:
  recordings:
    name: truetick-cluster-recordings
  saves:
    name: truetick-cluster-saves
