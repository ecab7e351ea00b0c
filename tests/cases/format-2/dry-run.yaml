# What release c27c90b left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: '1'
    provreq/needs-digests: 8753367168,8753367168
    provreq/pods-digest: fb351b15140062a47a91505e8ee181a255019245
    provreq/spec-digest: 1b2e60e2965acd1c520ecdca6af1edaaa5742c36
  creationTimestamp: '2026-12-29T11:20:26Z'
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-0
  resourceVersion: '228'
  uid: 125f6c20-7b34-4ba1-899e-3e5c97f6b40e
spec:
  parameters:
    team: vision
  podSets:
  - count: 1
    podTemplateRef:
      name: ppt-train-1-leader
  - count: 8
    podTemplateRef:
      name: ppt-train-1-workers
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: '[{"op":"add","path":"/metadata","value":{"annotations":{"kubernetes.io/limit-ranger":"LimitRanger plugin set: cpu request for container trainer"}}},{"op":"add","path":"/spec/containers/0/imagePullPolicy","value":"IfNotPresent"},{"op":"add","path":"/spec/containers/0/resources/requests/cpu","value":"3"},{"op":"add","path":"/spec/containers/0/terminationMessagePath","value":"/dev/termination-log"},{"op":"add","path":"/spec/containers/0/terminationMessagePolicy","value":"File"},{"op":"add","path":"/spec/dnsPolicy","value":"ClusterFirst"},{"op":"add","path":"/spec/enableServiceLinks","value":true},{"op":"add","path":"/spec/preemptionPolicy","value":"PreemptLowerPriority"},{"op":"add","path":"/spec/priority","value":0},{"op":"add","path":"/spec/schedulerName","value":"default-scheduler"},{"op":"add","path":"/spec/securityContext","value":{}},{"op":"add","path":"/spec/terminationGracePeriodSeconds","value":30},{"op":"add","path":"/spec/tolerations","value":[{"effect":"NoExecute","key":"node.kubernetes.io/not-ready","operator":"Exists","tolerationSeconds":300},{"effect":"NoExecute","key":"node.kubernetes.io/unreachable","operator":"Exists","tolerationSeconds":300}]}]'
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: '2026-12-29T11:20:26Z'
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-leader
  namespace: test-0
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: 125f6c20-7b34-4ba1-899e-3e5c97f6b40e
  resourceVersion: '229'
  uid: 0ac3fab2-8a04-4e94-9ef7-3b5ae6b71b8f
template:
  metadata:
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu request for container trainer'
  spec:
    containers:
    - image: example.com/trainer:1
      imagePullPolicy: IfNotPresent
      name: trainer
      resources:
        limits:
          nvidia.com/gpu: '1'
        requests:
          cpu: '3'
          nvidia.com/gpu: '1'
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: '[{"op":"add","path":"/metadata","value":{"annotations":{"kubernetes.io/limit-ranger":"LimitRanger plugin set: cpu request for container trainer"}}},{"op":"add","path":"/spec/containers/0/imagePullPolicy","value":"IfNotPresent"},{"op":"add","path":"/spec/containers/0/resources/requests/cpu","value":"3"},{"op":"add","path":"/spec/containers/0/terminationMessagePath","value":"/dev/termination-log"},{"op":"add","path":"/spec/containers/0/terminationMessagePolicy","value":"File"},{"op":"add","path":"/spec/dnsPolicy","value":"ClusterFirst"},{"op":"add","path":"/spec/enableServiceLinks","value":true},{"op":"add","path":"/spec/preemptionPolicy","value":"PreemptLowerPriority"},{"op":"add","path":"/spec/priority","value":0},{"op":"add","path":"/spec/schedulerName","value":"default-scheduler"},{"op":"add","path":"/spec/securityContext","value":{}},{"op":"add","path":"/spec/terminationGracePeriodSeconds","value":30},{"op":"add","path":"/spec/tolerations","value":[{"effect":"NoExecute","key":"node.kubernetes.io/not-ready","operator":"Exists","tolerationSeconds":300},{"effect":"NoExecute","key":"node.kubernetes.io/unreachable","operator":"Exists","tolerationSeconds":300}]}]'
    provreq/template-digest: c0f0bc4bd278fe7821bccf5c202fd015132e5baf
  creationTimestamp: '2026-12-29T11:20:26Z'
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-workers
  namespace: test-0
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: 125f6c20-7b34-4ba1-899e-3e5c97f6b40e
  resourceVersion: '230'
  uid: 75d2217f-23ae-4808-ba35-4c827f77ec81
template:
  metadata:
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu request for container trainer'
  spec:
    containers:
    - image: example.com/trainer:1
      imagePullPolicy: IfNotPresent
      name: trainer
      resources:
        limits:
          nvidia.com/gpu: '1'
        requests:
          cpu: '3'
          nvidia.com/gpu: '1'
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
