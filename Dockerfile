# The binary links glibc, so the runtime image's must be at least as new as the build image's.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
# With `kerberos`, the runtime image must have libgssapi-krb5-2.
ARG FEATURES=""
RUN if [ -n "$FEATURES" ]; then \
      apt-get update && apt-get install -y --no-install-recommends libkrb5-dev libclang-dev; \
    fi
WORKDIR /build
COPY . .
RUN cargo install --locked --no-track --features "$FEATURES" --path . --root /out
# A file rather than ENV, because a variable would beat the same key in a file that the operator mounts.
RUN mkdir /out/etc && echo 'listen: 0.0.0.0:10010' >/out/etc/config.yaml

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="spark-dml-proxy" \
      org.opencontainers.image.description="DELETE, UPDATE and MERGE in front of a Spark Thrift Server" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /build/LICENSE /usr/share/doc/spark-dml-proxy/LICENSE
COPY --from=build /out/etc/config.yaml /etc/spark-dml-proxy/config.yaml
COPY --from=build /out/bin/spark-dml-proxy /usr/local/bin/spark-dml-proxy
ENV SPARK_DML_PROXY_CONFIG=/etc/spark-dml-proxy/config.yaml
# Kubernetes can only enforce runAsNonRoot on a number.
USER 10001:10001
EXPOSE 10010 9410
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["/usr/local/bin/spark-dml-proxy", "health"]
ENTRYPOINT ["/usr/local/bin/spark-dml-proxy"]
CMD ["serve"]
