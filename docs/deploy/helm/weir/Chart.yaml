apiVersion: v2
name: weir
description: Weir's replicas and compactors. Postgres, Redis and the object store are yours to bring.
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
