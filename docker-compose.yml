# Two replicas behind nginx, a compactor and the three stores. For trying Weir out:
# the API takes no tokens and the passwords are fixed, so ports open on loopback only.
name: weir

x-image: &image
  build: .
  restart: unless-stopped
  stop_grace_period: 40s # outlasts a waiting request

x-s3: &s3
  WEIR_S3_ENDPOINT: http://minio:9000
  WEIR_S3_REGION: us-east-1
  WEIR_S3_ACCESS_KEY: weir
  WEIR_S3_SECRET_KEY: weir-local-secret

x-server: &server
  <<: *s3
  WEIR_LISTEN: 0.0.0.0:8080
  WEIR_INSECURE_NO_AUTH: "true"
  WEIR_POSTGRES_URL: postgres://weir:weir-local-secret@postgres:5432/weir?sslmode=disable
  WEIR_REDIS_URL: redis://redis:6379/0
  # A presigned URL works only for the host it was signed for, and clients are outside.
  WEIR_S3_PUBLIC_ENDPOINT: http://127.0.0.1:9000

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 30s

services:
  nginx:
    image: nginx:1.28-alpine
    command: [nginx, -p, /tmp/, -c, /etc/nginx/nginx.conf, -e, stderr]
    user: nginx
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./docs/deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
    # nginx resolves the replicas once, so it restarts when they are replaced.
    depends_on:
      weir-1: {condition: service_healthy, restart: true}
      weir-2: {condition: service_healthy, restart: true}

  weir-1:
    <<: *image
    environment: *server
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      minio: {condition: service_healthy}

  # This replica commits its batches through the other's HTTP API.
  weir-2:
    <<: *image
    environment:
      <<: *server
      # While weir-1 is down, weir-2 commits by itself.
      WEIR_COMMIT_URL: http://weir-1:8080
    depends_on:
      weir-1: {condition: service_healthy}

  compactor:
    <<: *image
    command: [compactor]
    environment:
      <<: *s3
      WEIR_URL: http://nginx:8080
    healthcheck:
      disable: true # the image's check asks a server, and a compactor listens nowhere
    depends_on:
      nginx: {condition: service_healthy}

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: weir
      POSTGRES_PASSWORD: weir-local-secret
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *probe
      # Over TCP, because the server that sets up a new volume answers on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, weir]

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    # Every write is synced before its reply, and no stream is ever evicted.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --save, ""]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  # A community fork of MinIO, whose own images are no longer published.
  minio:
    image: ${WEIR_MINIO_IMAGE:-pgsty/silo:RELEASE.2026-09-16T00-00-00Z}
    restart: unless-stopped
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: weir
      MINIO_ROOT_PASSWORD: weir-local-secret
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]
    healthcheck:
      <<: *probe
      test: [CMD, curl, -fsS, "http://127.0.0.1:9000/minio/health/cluster"]

volumes:
  postgres:
  redis:
  minio:
