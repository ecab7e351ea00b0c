# Right under the atomic class: a template without the volume and its mount, which can be provisioned
apiVersion: batch/v1
kind: Job
metadata: {name: scratch, namespace: ml}
spec:
  parallelism: 3
  completions: 3
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests: {cpu: '1'}
        volumeMounts:
        - {name: data, mountPath: /data}
      volumes:
      - name: data
        ephemeral:
          volumeClaimTemplate:
            spec:
              accessModes: [ReadWriteOnce]
              resources:
                requests: {storage: 1Gi}
