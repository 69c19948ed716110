# MOCO Studio on PostgreSQL and Redis. Put POSTGRES_PASSWORD=… (letters and digits) in a file named .env, then:
#   docker compose up                    web server and CPU workers
#   docker compose --profile gpu up      also a GPU worker for models, training and steering
x-moco: &moco
  image: moco-studio
  pull_policy: never  # The web service builds it.
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://moco:${POSTGRES_PASSWORD:?set it in .env}@database/moco
    REDIS_URL: redis://broker/0
    MOCO_ALLOWED_HOSTS: ${MOCO_ALLOWED_HOSTS:-}
    MOCO_PUBLIC_URL: ${MOCO_PUBLIC_URL:-}
    # These are passed on if you set them.
    MOCO_TIME_ZONE:
    MOCO_VLM:
    MOCO_IMAGE_TEXT_MODEL:
    MOCO_OIDC_ISSUER:
    MOCO_OIDC_CLIENT_ID:
    MOCO_OIDC_CLIENT_SECRET:
    MOCO_OIDC_NAME:
    MOCO_OIDC_SCOPES:
    MOCO_OIDC_GROUPS_CLAIM:
    MOCO_OIDC_GROUPS:
    HF_TOKEN:
    HF_ENDPOINT:
    HTTP_PROXY:
    HTTPS_PROXY:
    NO_PROXY:
  volumes:
    - data:/data
  depends_on:
    database: {condition: service_healthy}
    broker: {condition: service_started}

services:
  web:
    <<: *moco
    build: .
    command: [moco, serve, --host, 0.0.0.0, --no-workers]
    ports:
      - ${MOCO_BIND:-127.0.0.1}:8000:8000

  worker:
    <<: *moco
    # With the gpu profile, set MOCO_CPU_QUEUES=default so that it leaves the models alone.
    command: [moco, worker, --queues, "${MOCO_CPU_QUEUES:-default,models,training,interactive}"]

  gpu-worker:
    <<: *moco
    profiles: [gpu]
    command: [moco, worker, --queues, "models,training,interactive"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  database:
    image: postgres:15
    shm_size: 1gb  # Parallel queries fail in Docker's 64 MB.
    restart: unless-stopped
    environment:
      POSTGRES_USER: moco
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, moco]
      interval: 2s
      retries: 30

  broker:
    image: redis:7
    restart: unless-stopped

volumes:
  data:
  database:
