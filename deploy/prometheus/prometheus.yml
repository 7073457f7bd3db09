global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ballast-broker
    static_configs:
      - targets: ["broker:9470"]

  - job_name: ballast-planner
    static_configs:
      - targets: ["planner:9470"]

  # The name has an address for each replica.
  - job_name: ballast-worker
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9470
        refresh_interval: 5s
