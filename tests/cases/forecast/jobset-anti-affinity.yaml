# Right under the atomic class: 3 nodes: the template has the labels that JobSet will add
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: ring, namespace: ml}
spec:
  replicatedJobs:
  - name: w
    template:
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
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {jobset.sigs.k8s.io/jobset-name: ring}
