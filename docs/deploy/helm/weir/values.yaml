# Build the image from the Dockerfile, and push it where the cluster can pull it.
image: weir:dev
imagePullSecrets: []

# A Secret that you have made, with these keys:
#   postgres-url, redis-url
#   tokens                        the tokens file
#   compactor-token               one of its tokens, with the role compactor
#   s3-access-key, s3-secret-key  leave them out to use the service account's role
secret: weir
serviceAccountName: default

s3:
  endpoint: ""
  # The endpoint as clients see it, if that differs.
  publicEndpoint: ""
  region: us-east-1
  bucket: weir

server:
  replicas: 2
  # Releases do not run side by side, so the old replicas stop before the new ones start. For a change that keeps the
  # image, RollingUpdate avoids the gap.
  strategy: {type: Recreate}
  port: 8080
  # With /healthz, replicas stay in the Service and queue commits while Postgres is down.
  readinessPath: /readyz
  # More flags of weir serve, such as --max-wait=20s.
  args: []
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 1Gi}

# What every group of compactors gets, unless it says otherwise.
compactor:
  replicas: 1
  concurrency: 2
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 1Gi}
  # Above 0, the group grows up to this many as weir_jobs_queued does. That takes an adapter which offers Prometheus's
  # max by (group) (weir_jobs_queued) as an external metric.
  maxReplicas: 0
  jobsPerReplica: 4

# One entry for each name in the tables' compaction.groups.
groups:
  default: {}

# What every consumer of a Kafka topic gets, unless it says otherwise.
consumer:
  replicas: 1
  brokers: []
  # More flags of weir consume, such as --format=debezium.
  args: []
  # A Secret with the key token, and sasl-password and registry if those are needed. It is also mounted at /etc/weir, for --kafka-ca.
  secret: weir-consumer
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 1Gi}

# One entry for each topic, as in clicks: {table: clicks, topic: clicks}.
consumers: {}
