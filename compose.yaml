# A broker, PostgreSQL and Lazaret on one machine. See docs/production.md.
name: lazaret

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    # The broker files its data under its host name, and would start empty under another.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: lazaret
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?put the output of openssl rand -hex 32 in .env}
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # Not rabbitmq-diagnostics: run as root during the first boot, it can write a cookie that the broker cannot read.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: lazaret
      POSTGRES_DB: lazaret
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put the output of openssl rand -hex 32 in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, lazaret]
      interval: 5s
      start_period: 1m
    stop_grace_period: 1m
    restart: unless-stopped

  lazaret:
    build: .
    environment:
      AMQP_URL: amqp://lazaret:${RABBITMQ_PASSWORD}@rabbitmq:5672
      LAZARET_MANAGEMENT_URL: http://rabbitmq:15672
      LAZARET_DB: postgres://lazaret:${POSTGRES_PASSWORD}@postgres:5432/lazaret
      LAZARET_TOKEN: ${LAZARET_TOKEN:?put the output of openssl rand -hex 32 in .env}
      LAZARET_CONFIG: /etc/lazaret/lazaret.yaml
    ports:
      - 127.0.0.1:8672:8672
    volumes:
      # The folder, so that "docker compose kill --signal HUP lazaret" finds a file that an editor has replaced.
      - ./examples/compose:/etc/lazaret:ro
      # Where "lazaret discard" keeps its copies.
      - lazaret:/var/lib/lazaret
    depends_on:
      rabbitmq:
        condition: service_healthy
      postgres:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  rabbitmq:
  postgres:
  lazaret:
