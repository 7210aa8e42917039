# A fleet on one host. docs/deployment.md says how to make the passwords in deploy/.env.
name: sparsight

x-sparsight: &sparsight
  image: sparsight:0.2.0
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 60s
  volumes: ["home:/var/lib/sparsight"]
  tmpfs: [/tmp]
  logging: &logging
    driver: local
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  environment:
    SPARSIGHT_DATABASE_URL: postgresql://sparsight:${POSTGRES_PASSWORD:?put it in deploy/.env}@postgres:5432/sparsight
    SPARSIGHT_BROKER_URL: redis://:${REDIS_PASSWORD:?put it in deploy/.env}@redis:6379/0
    SPARSIGHT_WEBHOOK_URL: ${WEBHOOK_URL:-}
    SPARSIGHT_WEBHOOK_SECRET: ${WEBHOOK_SECRET:-}
    SPARSIGHT_WEBHOOK_PROXY: ${WEBHOOK_PROXY:-}
    SPARSIGHT_MQTT_URL: ${MQTT_URL:-}

services:
  api:
    <<: *sparsight
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1:8000"); c.request("GET", "/healthz"); exit(c.getresponse().status != 200)
      interval: 15s
      start_period: 30s

  worker:
    <<: *sparsight
    command: [worker, --concurrency, "${WORKER_CORES:-2}"]
    deploy:
      replicas: ${WORKERS:-2}

  redis:
    image: redis:8.2
    restart: unless-stopped
    logging: *logging
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?put it in deploy/.env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put it in deploy/.env}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  postgres:
    image: postgres:15
    restart: unless-stopped
    logging: *logging
    shm_size: 256m
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: sparsight
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sparsight]
      interval: 5s
      start_period: 60s

volumes:
  home:
  redis:
  postgres:
