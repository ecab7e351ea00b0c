# It gives 2, 1 and 4 pods: those of a Job, a Pod, and a kind that only its declared pod set describes.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata: {name: w, namespace: default}
spec:
  components:
  - template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: train}
      spec:
        parallelism: 2
        template:
          spec: &pod
            nodeSelector: {pool: a}
            containers: [{name: c, image: x, resources: {requests: {cpu: '3'}}}]
  - template: {apiVersion: v1, kind: Pod, metadata: {name: board}, spec: *pod}
  - podSets: [{path: 'template.spec.stages[0].pods', replicas: 4}]
    template:
      apiVersion: example.com/v1
      kind: Render
      metadata: {name: frames}
      spec: {stages: [{pods: {spec: *pod}}]}
