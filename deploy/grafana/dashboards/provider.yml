apiVersion: 1
providers:
  - name: ballast
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
