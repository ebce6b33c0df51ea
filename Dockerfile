FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /weir ./cmd/weir

# The base brings CA certificates for S3 and a writable /tmp, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /weir /usr/local/bin/weir
COPY LICENSE /usr/share/doc/weir/LICENSE
# Numeric, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV WEIR_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=30s CMD ["weir", "health"]
ENTRYPOINT ["weir"]
CMD ["serve"]
