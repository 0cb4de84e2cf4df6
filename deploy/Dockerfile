# A runner image for tofu-controller. From the top of the checkout:
#
#   docker build -f deploy/Dockerfile --build-arg CLI_IMAGE=YOUR_RUNNER_IMAGE -t tfbox-runner .
#
# CLI_IMAGE has `tofu` or `terraform` in /usr/local/bin. A pending plan applies only with the CLI
# that made it, so name the runner image that you use now.
ARG CLI_IMAGE
FROM ${CLI_IMAGE} AS cli

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# Modules are fetched with git and ssh, and `tfctl break-glass` needs the shell.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git gnupg openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/bin/tini /sbin/tini \
    && groupadd --gid 65532 runner \
    && useradd --uid 65532 --gid runner --create-home runner
COPY --from=cli /usr/local/bin/tof[u] /usr/local/bin/terrafor[m] /usr/local/bin/
COPY --from=build /src/target/release/tfbox /usr/local/bin/
# Only /tmp and /home/runner are writable in a pod, and both start empty.
ENV HOME=/home/runner GNUPGHOME=/tmp TFBOX_PRECOMPILED_DIR=/opt/tfbox/precompiled
RUN tfbox precompile "$TFBOX_PRECOMPILED_DIR"
USER 65532:65532
ENTRYPOINT ["/sbin/tini", "--", "tfbox", "serve"]
