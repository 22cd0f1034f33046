# A fleet's central services. Run ./make-env first; docs/deployment.md explains the rest.
name: farm

x-environment: &environment
  FARM_DATABASE_URL: postgresql://farm:${POSTGRES_PASSWORD:?run deploy/make-env}@postgres/farm
  FARM_BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make-env}@redis:6379/0
  FARM_ARTIFACT_URL: /artifacts

# For the services that download. A key without a value is passed on only where it is set.
x-downloads: &downloads
  HF_ENDPOINT:
  HF_TOKEN:
  MODELSCOPE_ENDPOINT:
  MODELSCOPE_API_TOKEN:
  http_proxy:
  https_proxy:
  all_proxy:
  HTTP_PROXY:
  HTTPS_PROXY:
  ALL_PROXY:
  no_proxy: &direct postgres,redis,scheduler,web,gc,worker,localhost,127.0.0.1,${no_proxy:-},${NO_PROXY:-}
  NO_PROXY: *direct

x-artifacts: &artifacts
  type: bind
  source: ${FARM_ARTIFACTS:?run deploy/make-env}
  target: /artifacts

x-service: &service
  restart: unless-stopped
  logging: {driver: local}

x-farm: &farm
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      UID: ${FARM_UID:-1000}
  environment: *environment
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  postgres:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_USER: farm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env}
    ports: ["${FARM_BIND:-127.0.0.1}:5432:5432"]
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that first creates the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=farm]
      interval: 3s
      retries: 20

  redis:
    <<: *service
    image: redis:7.2
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-env}
    # Through stdin, so that no process list shows the password. Redis holds nothing worth saving.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        save ""
        END
    ports: ["${FARM_BIND:-127.0.0.1}:6379:6379"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 3s
      retries: 20

  scheduler:
    <<: *farm
    command: [scheduler]
    environment:
      <<: [*environment, *downloads]
      FARM_WEBHOOK_URL: ${FARM_WEBHOOK_URL:-}
    volumes:
      - scheduler:/var/lib/farm
      - *artifacts
      # At the same path as on the host, because a schedule names its job by that path.
      - type: bind
        source: ${FARM_JOBS:?run deploy/make-env}
        target: ${FARM_JOBS:?run deploy/make-env}
        read_only: true

  web:
    <<: *farm
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      FARM_WEB_TOKEN: ${FARM_WEB_TOKEN:?run deploy/make-env}
    ports: ["${FARM_BIND:-127.0.0.1}:8420:8420"]
    # For what clients upload, and the files that attempts collect. `gc` tidies both.
    volumes:
      - scheduler:/var/lib/farm
      - *artifacts

  gc:
    <<: *farm
    entrypoint: [sh, -c, "while :; do farm gc --older-than 30d; sleep 1d; done"]
    volumes:
      - scheduler:/var/lib/farm
      - *artifacts

  # For SSH hosts and phones on the network. Phones on USB want systemd/farm-worker.service.
  worker:
    <<: *farm
    profiles: [worker]
    command: [worker, --name, "${FARM_WORKER_NAME:-compose}"]
    environment:
      <<: [*environment, *downloads]
    # It finishes its attempts before it stops.
    stop_grace_period: 1h
    volumes:
      - worker:/var/lib/farm
      - *artifacts

volumes:
  store:
  scheduler:
  worker:
