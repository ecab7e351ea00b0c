spec:
  template:
    metadata: {generateName: a-, labels: {a: b}, ownerReferences: [{apiVersion: v1, kind: K, name: a, uid: u}]}
    spec:
      imagePullSecrets: [{name: s}]
      containers:
      - name: a
        ports: [{containerPort: 80, protocol: TCP}]
        resources: {limits: {cpu: 500m}}
        readinessProbe: {tcpSocket: {port: 80}}
