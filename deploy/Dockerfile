# A runner image for tofu-controller. From the top of the checkout:
#
#   docker build -f deploy/Dockerfile --build-arg RUNNER_IMAGE=THE_ONE_YOU_USE_NOW -t tfbox-runner .
#
# It adds tfbox to that image, so the CLI, tini, the shell, and your own tools and certificates stay.
ARG RUNNER_IMAGE

# Linked statically, so that it runs on any base.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM ${RUNNER_IMAGE}
USER root
COPY --from=build /src/target/release/tfbox /usr/local/bin/
# A pod can write only to /tmp and /home/runner, which start empty and open to all.
ENV HOME=/home/runner TFBOX_SOLE_USER=1 TFBOX_PRECOMPILED_DIR=/opt/tfbox/precompiled
RUN tfbox precompile "$TFBOX_PRECOMPILED_DIR" \
    && test -x /sbin/tini && { command -v terraform || command -v tofu; }
USER 65532:65532
ENTRYPOINT ["/sbin/tini", "--", "tfbox", "serve"]
