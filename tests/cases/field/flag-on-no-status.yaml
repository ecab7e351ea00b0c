# kubectl provreq explain train-1 -f flag-on-no-status.yaml ; beside the flag, it says that autoscalers before 1.33.6, 1.34.5 and 1.35.2 cannot write a status without --kube-api-content-type=application/json
apiVersion: v1
kind: PodTemplate
metadata: {name: train-1-pods, namespace: ml, uid: u-train-1-pods, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
template:
  spec:
    containers:
    - name: main
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 8}
    restartPolicy: Never
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: train-1, namespace: ml, uid: u-train-1, resourceVersion: '41', creationTimestamp: '2026-03-02T09:00:00Z'}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets:
  - count: 4
    podTemplateRef: {name: train-1-pods}
---
apiVersion: v1
kind: Node
metadata:
  name: cpu-1
  labels: {pool: cpu}
  uid: u-cpu-1
  resourceVersion: '41'
  creationTimestamp: '2026-03-02T09:00:00Z'
spec: {providerID: 'aws:///zone-a/i-1'}
status:
  allocatable: {cpu: '96', memory: 1000Gi, pods: '110', nvidia.com/gpu: '8'}
  capacity: {cpu: '96', memory: 1000Gi, pods: '110', nvidia.com/gpu: '8'}
  nodeInfo: {kubeletVersion: v1.34.1}
  conditions:
  - {type: Ready, status: 'True'}
