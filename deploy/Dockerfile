# From the repository's root: docker build -f deploy/Dockerfile -t braid:local .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/braid ./cmd/braid \
 && mkdir /out/data

FROM scratch
# For TLS to a server with a public certificate, as in braid import.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/braid /usr/local/bin/braid
# A new Docker volume takes its owner from here.
COPY --from=build --chown=65532:65532 /out/data /data
# Only /data is writable, and braid import needs a temporary file.
ENV PATH=/usr/local/bin BRAID_DIR=/data/braid TMPDIR=/data
USER 65532:65532
VOLUME /data
EXPOSE 6379 7000 8379 17000
ENTRYPOINT ["braid"]
CMD ["serve"]
