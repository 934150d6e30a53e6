# From the repository's root: docker build -f deploy/kubernetes/Dockerfile -t irfuzz .
FROM rust:1-bookworm AS build
COPY . /irfuzz
RUN cargo install --locked --path /irfuzz/crates/irfuzz --root /usr/local

FROM debian:bookworm-slim
ARG LLVM=22
RUN apt-get update \
 && apt-get install --yes --no-install-recommends g++ "llvm-$LLVM-dev" lld qemu-user \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/irfuzz /usr/local/bin/
# LLVM is linked here, once, so that no pod has to.
ENV IRFUZZ_CACHE_DIR=/var/cache/irfuzz
RUN irfuzz targets && chmod -R a+rX "$IRFUZZ_CACHE_DIR"
USER 1000:1000
ENTRYPOINT ["irfuzz"]
