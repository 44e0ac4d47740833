# A target for each command: docker build --target postern-read .
ARG GO_IMAGE=golang:1.26

# Nothing runs on the target's platform, so a cross-build needs no emulator.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X github.com/postern-mcp/postern/internal/server/version.release=$VERSION" \
      -o /out/$TARGETARCH/ ./cmd/...

# A release replaces this stage: --build-context binaries=DIR, where DIR holds ARCH/COMMAND.
FROM scratch AS binaries
COPY --from=source /out/ /

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS system
RUN mkdir -p /system/etc/ssl/certs /system/etc/postern /system/usr/share /system/var/lib/postern /system/tmp \
 && cp /etc/ssl/certs/ca-certificates.crt /system/etc/ssl/certs/ \
 && cp /usr/local/go/lib/time/zoneinfo.zip /system/usr/share/ \
 && echo 'postern:x:65532:65532::/var/lib/postern:/sbin/nologin' > /system/etc/passwd \
 && echo 'postern:x:65532:' > /system/etc/group \
 && chown 65532:65532 /system/var/lib/postern \
 && chmod 1777 /system/tmp

FROM scratch AS base
COPY --from=system /system/ /
ENV PATH=/usr/local/bin ZONEINFO=/usr/share/zoneinfo.zip
WORKDIR /etc/postern
USER 65532:65532

FROM base AS postern-read
ARG TARGETARCH
COPY --from=binaries /$TARGETARCH/postern-read /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/postern-read"]

FROM base AS postern-write
ARG TARGETARCH
COPY --from=binaries /$TARGETARCH/postern-write /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/postern-write"]

FROM base AS postern-login
ARG TARGETARCH
COPY --from=binaries /$TARGETARCH/postern-login /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/postern-login"]

FROM base AS postern
ARG TARGETARCH
COPY --from=binaries /$TARGETARCH/postern /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/postern"]
