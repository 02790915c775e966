# From the repository's root: docker build -f deploy/compose/Dockerfile -t weir .

FROM --platform=$BUILDPLATFORM golang:1.26.8-alpine AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/usr/local/bin/weir ./cmd/weir
RUN mkdir -m 1777 /out/tmp && mkdir /data

FROM scratch
COPY --from=build /out/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /
# Only weir serve writes here. Dispatchers and workers keep nothing on disk.
COPY --from=build --chown=65532:65532 /data /var/lib/weir
WORKDIR /var/lib/weir
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["weir", "probe", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["weir"]
CMD ["--help"]
