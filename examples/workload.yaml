# cargo run --example plan -- examples/workload.yaml
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: gpus}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  managedResources: [nvidia.com/gpu]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {name: train, namespace: ml}
spec:
  podSets:
  - name: launcher
    template:
      spec:
        containers: [{name: main, image: "example.com/launcher:1"}]
  - name: workers
    count: 8
    template:
      spec:
        containers:
        - name: main
          image: example.com/trainer:1
          resources:
            limits: {nvidia.com/gpu: 4}
