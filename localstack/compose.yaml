# docker compose -f localstack/compose.yaml up --wait, and then: go run ./localstack demo
services:
  localstack:
    image: localstack/localstack:4.14.0 # the last release that needs no account
    ports:
      - 127.0.0.1:4566:4566
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock # It runs each function in a container.
