# firstfault, and a stock Collector that adds Docker's metrics. docs/agents.md says how to use it.
services:
  firstfault:
    build: {context: ../.., dockerfile: docker/firstfault.Dockerfile}
    command: [serve, --grpc, "0.0.0.0:4317", --web, "0.0.0.0:9464"]
    environment:
      FIRSTFAULT_TOKEN: ${FIRSTFAULT_TOKEN:?make one with openssl rand -hex 32}
      FIRSTFAULT_PUBLIC_URL: http://127.0.0.1:9464
    ports: ["127.0.0.1:9464:9464"]
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config, /etc/otelcol/collector.yaml]
    environment:
      FIRSTFAULT_TOKEN: ${FIRSTFAULT_TOKEN}
    group_add: ["${DOCKER_GID:?it is the group of /var/run/docker.sock}"]
    volumes:
      - ./collector.yaml:/etc/otelcol/collector.yaml:ro
      - /var/run/docker.sock:/var/run/docker.sock:ro
