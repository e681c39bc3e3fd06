# The config that compose.yaml mounts. After a change: docker compose restart lazaret
# The broker, the database and the token come from the environment. docs/config.md describes every key.
version: 1

vhosts:
  - archive: [] # Such as [orders.dlq]. These are emptied into PostgreSQL; other DLQs are only watched.

publicUrl: http://localhost:8672
allowedHosts:
  - lazaret # Its name for other containers, such as Prometheus.
