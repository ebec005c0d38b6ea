# Set POSTGRES_PASSWORD (letters and digits), then: docker compose up --build --scale worker=4
x-rubricator: &rubricator
  image: rubricator
  pull_policy: never
  restart: unless-stopped

services:
  server:
    <<: *rubricator
    # The scheduler and the workers run the image that this service builds.
    build: .
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]
    environment:
      RUBRICATOR_DATABASE_URL: postgresql://rubricator:${POSTGRES_PASSWORD:?}@database/rubricator
      RUBRICATOR_SCHEDULER: tcp://scheduler:8786
      RUBRICATOR_BASE_URL: ${RUBRICATOR_BASE_URL:-http://127.0.0.1:8000}
      RUBRICATOR_TOKEN: ${RUBRICATOR_TOKEN:-}
    depends_on:
      database: {condition: service_healthy}
      scheduler: {condition: service_started}

  database:
    image: postgres:17
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: rubricator
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U rubricator
      interval: 5s

  # Whoever can reach a Dask scheduler can run code on it, so it publishes no port.
  scheduler:
    <<: *rubricator
    command: dask scheduler --no-dashboard
    healthcheck: {disable: true}

  worker:
    <<: *rubricator
    # One page at a time on one core: run as many workers as the machine has cores.
    command: dask worker tcp://scheduler:8786 --no-dashboard --nthreads 1
    # For the models that you train.
    volumes: ["data:/data:ro"]
    healthcheck: {disable: true}

volumes:
  data:
  database:
