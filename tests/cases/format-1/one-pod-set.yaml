# What release bbf7421 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
  creationTimestamp: "2026-12-25T15:56:24Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: ml
  resourceVersion: "218"
  uid: "8d8faeb4-6cda-40b8-8d11-7c001d473f92"
spec:
  podSets:
  - count: 8
    podTemplateRef:
      name: ppt-train-1-workers
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: "2026-12-25T15:56:24Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-workers
  namespace: ml
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "8d8faeb4-6cda-40b8-8d11-7c001d473f92"
  resourceVersion: "219"
  uid: bdb4da3c-42b3-4ec8-9f71-0c268360091b
template:
  metadata: {}
  spec:
    containers:
    - image: example.com/trainer:1
      imagePullPolicy: IfNotPresent
      name: trainer
      resources:
        limits:
          nvidia.com/gpu: "1"
        requests:
          nvidia.com/gpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
