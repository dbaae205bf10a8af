# Three nodes behind HAProxy, on a bucket in MinIO:
#   export S3_PASSWORD=$(openssl rand -hex 16) MODELMIRROR_ADMIN_TOKEN=$(openssl rand -hex 16)
#   docker compose -f docker/fleet/compose.yaml up
name: modelmirror-fleet

x-node: &node
  image: modelmirror
  environment:
    MODELMIRROR_BUCKET: s3://models/mirror
    MODELMIRROR_S3_ENDPOINT: http://s3:9000
    AWS_ACCESS_KEY_ID: modelmirror
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?choose a password for MinIO}
    # It also opens the fleet's keys in the bucket, so keep it.
    MODELMIRROR_ADMIN_TOKEN: ${MODELMIRROR_ADMIN_TOKEN:?choose one token for all nodes}
    MODELMIRROR_MAP: /etc/url_map.json
    MODELMIRROR_ALIAS: mirror,127.0.0.1
    # Itself, and the networks that Docker makes. Every runner has HAProxy's address.
    MODELMIRROR_ALLOW_CLIENT: 127.0.0.1,172.16.0.0/12,192.168.0.0/16
  # Each gets the image's anonymous volume as its cache.
  volumes: ["../../url_map.json:/etc/url_map.json:ro"]
  depends_on:
    s3: {condition: service_healthy}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  restart: unless-stopped

services:
  mirror:
    image: docker.io/library/haproxy:2.6
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on: [node1, node2, node3]
    restart: unless-stopped

  node1:
    <<: *node
    build: {context: ../.., dockerfile: docker/Dockerfile}
  node2: {<<: *node, pull_policy: never}
  node3: {<<: *node, pull_policy: never}

  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    # MinIO takes a folder for a bucket.
    entrypoint: [sh, -ec, "mkdir -p /data/models && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: modelmirror
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD}
    healthcheck: {test: [CMD, mc, ready, local], interval: 2s, retries: 30}
    volumes: ["bucket:/data"]
    restart: unless-stopped

volumes:
  bucket:
