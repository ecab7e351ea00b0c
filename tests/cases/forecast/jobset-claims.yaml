# Right under the atomic class: a template that the server takes
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: shards, namespace: ml}
spec:
  volumeClaimPolicies:
  - templates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
  replicatedJobs:
  - name: w
    template:
      spec:
        parallelism: 2
        completions: 2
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
