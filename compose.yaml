# PostgreSQL and NATS JetStream for `eigenwatch serve`, on loopback. See docs/live.md.
name: eigenwatch

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: eigenwatch
      POSTGRES_PASSWORD: ${PGPASSWORD:?Set PGPASSWORD to the password that the database shall have}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "eigenwatch"]
      interval: 2s
      retries: 30

  nats:
    image: nats:2
    restart: unless-stopped
    command: ["--jetstream", "--store_dir", "/data"]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]

volumes:
  postgres:
  nats:
