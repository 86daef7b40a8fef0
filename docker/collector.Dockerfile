# docker build --file docker/collector.Dockerfile --tag otelcol-firstfault:0.1.0 .
FROM golang:1.26 AS build
COPY collector-config /source/collector-config
COPY plugin/processor /source/plugin/processor
RUN /source/collector-config/build

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/dist/otelcol-firstfault /
USER 10001:10001
ENTRYPOINT ["/otelcol-firstfault"]
