spec: {workers: {replicas: 1, config: {gpus: 8}}, names: {replicas: 2, config: a}, spare: {tag: t, value: {gpus: 1}}}
