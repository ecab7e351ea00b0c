spec: {queue: a}
