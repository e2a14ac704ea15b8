# Skerry on PostgreSQL. docs/production.md says what to put in .env first.
services:
  skerry:
    build: .
    env_file: .env
    environment:
      SKERRY_BACKEND: postgres
      SKERRY_DATABASE_URL: postgresql://skerry:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/skerry
      SKERRY_ENCRYPTION_KEY: ${SKERRY_ENCRYPTION_KEY:?set it in .env}
      SKERRY_API_TOKEN: ${SKERRY_API_TOKEN:?set it in .env}
      SKERRY_RELAY_SECRET: ${SKERRY_RELAY_SECRET:?set it in .env}
    ports:
      - "127.0.0.1:3847:3847"
    volumes:
      - models:/var/lib/skerry
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 35s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: skerry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--quiet", "--host", "127.0.0.1", "--username", "skerry"]
      interval: 5s
    restart: unless-stopped

volumes:
  database:
  models:
