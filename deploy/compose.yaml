# docs/how-to/deploy.md says how to start this, and how to pass the secrets in.
name: consistencia

x-dagster: &dagster
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  volumes:
    - &home home:/var/lib/consistencia
    - &instance ./dagster.yaml:/var/lib/consistencia/dagster/dagster.yaml:ro
    - ./workspace.yaml:/home/consistencia/workspace.yaml:ro
  environment: &shared
    DAGSTER_HOME: /var/lib/consistencia/dagster
    CODE_HOST: code
    CODE_PORT: "4000"
    DAGSTER_POSTGRES_HOST: postgres
    DAGSTER_POSTGRES_PORT: "5432"
    DAGSTER_POSTGRES_PASSWORD: ${DAGSTER_POSTGRES_PASSWORD:?}
  # Docker fills an empty volume from the image when it creates a container, and two doing so at once can fail.
  depends_on:
    code:
      condition: service_started

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: dagster
      POSTGRES_DB: dagster
      POSTGRES_PASSWORD: ${DAGSTER_POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, dagster]
      interval: 5s

  # Runs and sensors execute here, so only this service gets the product's settings and secrets.
  code:
    <<: *dagster
    command: dagster api grpc -m consistencia_assets.definitions -h 0.0.0.0 -p 4000
    depends_on:
      postgres:
        condition: service_healthy
    # A line with a name alone, such as a connection's, takes its value from the shell that starts compose.
    env_file: settings.env
    volumes:
      - *home
      - *instance
      # Also as the product's .env, so that a mistyped name is refused.
      - ./settings.env:/home/consistencia/.env:ro
      # In the short form, Docker would make a folder of a file that is not there.
      - type: bind
        source: ./consistencia.yaml
        target: /home/consistencia/consistencia.yaml
        read_only: true
        bind: {create_host_path: false}
    environment:
      <<: *shared
      # Without a value: taken from the shell that starts compose.
      ELK_PASSWORD:
      ELK_API_KEY:
      SYNTAGE_API_KEY:
      ALERT_URLS:
      HEARTBEAT_URL:

  daemon:
    <<: *dagster
    command: dagster-daemon run

  webserver:
    <<: *dagster
    command: dagster-webserver -h 0.0.0.0 -p 3000
    # The UI has no login, so it is published on the host's loopback only.
    ports:
      - 127.0.0.1:3000:3000

volumes:
  home:
  postgres:
