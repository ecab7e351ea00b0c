spec: {tls: {"off": {}}}
