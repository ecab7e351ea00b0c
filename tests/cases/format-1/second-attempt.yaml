# What release bbf7421 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "2"
  creationTimestamp: "2026-12-25T15:56:39Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-2
  namespace: ml
  resourceVersion: "244"
  uid: bd84a0d5-f8f4-4dbb-9550-60e98403c8e0
spec:
  podSets:
  - count: 1
    podTemplateRef:
      name: ppt-train-2-leader
  - count: 8
    podTemplateRef:
      name: ppt-train-2-workers
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
status:
  conditions:
  - lastTransitionTime: "2026-12-25T15:56:39Z"
    message: ""
    reason: Accepted
    status: "True"
    type: Accepted
  - lastTransitionTime: "2026-12-25T15:56:39Z"
    message: There is no room yet.
    reason: CapacityIsNotFound
    status: "False"
    type: Provisioned
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: "2026-12-25T15:56:39Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-2-leader
  namespace: ml
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-2
    uid: bd84a0d5-f8f4-4dbb-9550-60e98403c8e0
  resourceVersion: "241"
  uid: "6cd299fb-19ad-4e3e-b9de-82f50d3132a1"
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
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: "2026-12-25T15:56:39Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-2-workers
  namespace: ml
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-2
    uid: bd84a0d5-f8f4-4dbb-9550-60e98403c8e0
  resourceVersion: "243"
  uid: "0d01dc3e-e712-4301-acc4-1d32ddeb060a"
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
