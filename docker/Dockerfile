# From the top of the repository: docker build -f docker/Dockerfile -t modelmirror .
ARG BASE=docker.io/library/debian:12-slim

FROM $BASE AS build
WORKDIR /src
# The tools first, so that a change to the sources does not install them again.
COPY scripts/common.sh scripts/
RUN ["bash", "-ec", "source scripts/common.sh && install_for build package"]
COPY . .
RUN scripts/package deb

FROM $BASE
COPY --from=build /src/build/packages/*.deb /tmp/
# A fixed id, so that a volume stays the user's from one image to the next.
RUN groupadd --gid 10001 modelmirror \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/modelmirror --shell /usr/sbin/nologin \
      modelmirror \
 && apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends curl git /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*

USER 10001:10001
# It refuses to start until MODELMIRROR_ALLOW_CLIENT or MODELMIRROR_CLIENT_TOKEN says who may use it.
ENV MODELMIRROR_LISTEN=0.0.0.0:8080 MODELMIRROR_DATA_DIR=/var/lib/modelmirror
VOLUME /var/lib/modelmirror
EXPOSE 8080
# The certificate of a TLS listener does not name the loopback address, hence --insecure.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
  CMD curl -fsS --noproxy '*' --insecure \
    "http${MODELMIRROR_TLS_CERT:+s}://127.0.0.1:${MODELMIRROR_LISTEN##*:}/healthz" || exit 1
ENTRYPOINT ["modelmirror"]
CMD ["serve"]
