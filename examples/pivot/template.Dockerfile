# syntax=docker/dockerfile:1
FROM --platform=linux/amd64 debian:stable-slim

# PORTER_INIT

RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates docker-cli
ADD --chmod=755 https://kind.sigs.k8s.io/dl/v0.30.0/kind-linux-amd64 /usr/local/bin/kind

# PORTER_MIXINS

COPY --link . ${BUNDLE_DIR}
