spec: {tls: {}, always: {}}
