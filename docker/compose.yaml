# A mirror, and a runner that has no way out but through it:
#   docker compose -f docker/compose.yaml run --rm runner
name: modelmirror

services:
  mirror:
    image: modelmirror
    build: {context: .., dockerfile: docker/Dockerfile}
    environment:
      MODELMIRROR_MAP: /etc/url_map.json
      MODELMIRROR_ALIAS: mirror
      # Itself, and the networks that Docker makes.
      MODELMIRROR_ALLOW_CLIENT: 127.0.0.1,172.16.0.0/12,192.168.0.0/16
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - data:/var/lib/modelmirror
      - ../url_map.json:/etc/url_map.json:ro
    networks: [default, jobs]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 15s  # Longer than --drain-timeout.
    restart: unless-stopped

  # Stands for your CI image. It needs only a shell and curl.
  runner:
    image: docker.io/library/buildpack-deps:bookworm-curl
    depends_on:
      mirror: {condition: service_healthy}
    networks: [jobs]
    working_dir: /tmp
    command:
      - sh
      - -ec
      - |
        eval "$$(curl -fsS http://mirror:8080/env.sh?job=example || echo false)"
        curl -fsS -D - -o model.pth https://download.pytorch.org/models/resnet18-f37072fd.pth

networks:
  jobs: {internal: true}

volumes:
  data:
