# A runner image for tofu-controller. From the top of the checkout:
#
#   docker build -f deploy/Dockerfile --build-arg RUNNER_IMAGE=THE_ONE_YOU_USE_NOW -t tfbox-runner .
#
# It adds tfbox to that image, so its user and home, the CLI, tini, the shell, and your own tools and
# certificates stay.
ARG RUNNER_IMAGE

# Linked statically, so that it runs on any base.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked && cp target/release/tfbox /usr/local/bin/
RUN tfbox precompile /opt/tfbox/precompiled

FROM ${RUNNER_IMAGE}
COPY --from=build /usr/local/bin/tfbox /usr/local/bin/
COPY --from=build /opt/tfbox /opt/tfbox
# Whatever its home is, a pod can write to /tmp, which starts empty and open to all.
ENV TFBOX_SOLE_USER=1 TFBOX_PRECOMPILED_DIR=/opt/tfbox/precompiled \
    TFBOX_CACHE_DIR=/tmp/tfbox_cache TFBOX_STATE_DIR=/tmp/tfbox_state
RUN test -x /sbin/tini && { command -v terraform || command -v tofu; }
ENTRYPOINT ["/sbin/tini", "--", "tfbox", "serve"]
