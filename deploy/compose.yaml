# Condorscope, Prometheus and Grafana on this host's loopback:
#   POOL=cm.example.org GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up --build
name: condorscope

x-hardened: &hardened
  # HTCondor's daemons call each other by address, which a container's own network would hide.
  network_mode: host
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-condorscope: &condorscope
  <<: *hardened
  build: {context: .., dockerfile: Containerfile}
  environment:
    CONDORSCOPE_POOL: ${POOL:?name the pool's collector}
    CONDORSCOPE_LISTEN: 127.0.0.1:9888
    CONDORSCOPE_ACCESS: local

x-after-monitoring: &after-monitoring
  <<: *hardened
  restart: unless-stopped
  depends_on:
    monitoring: {condition: service_completed_successfully}

services:
  condorscope:
    <<: *condorscope
    restart: unless-stopped
    read_only: true
    stop_grace_period: 30s
    tmpfs: [/tmp]
    volumes: ["data:/data"]

  # Writes the rules, dashboards and scrape settings that the other two read, and ends.
  monitoring:
    <<: *condorscope
    command: [monitoring, /monitoring, --overwrite]
    volumes: ["monitoring:/monitoring"]

  prometheus:
    <<: *after-monitoring
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/monitoring/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes: ["monitoring:/monitoring:ro", "prometheus:/prometheus"]

  grafana:
    <<: *after-monitoring
    image: grafana/grafana:12.1.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_PATHS_PROVISIONING: /monitoring/provisioning
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one for the user admin}
    volumes: ["monitoring:/monitoring:ro", "grafana:/var/lib/grafana"]

volumes: {data: {}, monitoring: {}, prometheus: {}, grafana: {}}
