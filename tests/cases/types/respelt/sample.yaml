spec: {tls: {}, zones: [a], size: 1Gi}
