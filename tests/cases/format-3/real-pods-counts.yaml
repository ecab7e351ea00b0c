# What release e7b5fa7 left on kube-apiserver 1.34.3. It stands for stored data, so never update it.
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  annotations:
    provreq/attempt: "1"
    provreq/format: "3"
    provreq/needs-digests: "5f65ec0b8d,8d1a6602f1"
    provreq/pods-digest: d3b2501e9f4d22a96e148d0fae5278463bbfb6b5
    provreq/retried: "true"
    provreq/spec-digest: "319b5665d8c6a894e09bd8da0c1d370bb2350a27"
  creationTimestamp: "2026-12-31T11:51:14Z"
  generation: 1
  labels:
    provreq/provision: train
  name: train-1
  namespace: test-2
  resourceVersion: "248"
  uid: "14fb2d19-03d4-41e5-b9b9-6ac3a1813266"
spec:
  podSets:
  - count: 1
    podTemplateRef:
      name: ppt-train-1-head
  - count: 4
    podTemplateRef:
      name: ppt-train-1-gpu
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/containers/0/imagePullPolicy\",\"value\":\"IfNotPresent\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePath\",\"value\":\"/dev/termination-log\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePolicy\",\"value\":\"File\"},{\"op\":\"add\",\"path\":\"/spec/dnsPolicy\",\"value\":\"ClusterFirst\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/restartPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":\"default-scheduler\"},{\"op\":\"add\",\"path\":\"/spec/securityContext\",\"value\":{}},{\"op\":\"add\",\"path\":\"/spec/terminationGracePeriodSeconds\",\"value\":30},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/template-digest: a278ec07a525c81783b907814a39e5a5bab40248
  creationTimestamp: "2026-12-31T11:51:14Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-gpu
  namespace: test-2
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "14fb2d19-03d4-41e5-b9b9-6ac3a1813266"
  resourceVersion: "250"
  uid: "27c8bfa0-6c42-488b-8bc2-b870284a9612"
template:
  metadata:
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: floor
      ray.io/group: gpu
      ray.io/is-ray-node: "yes"
      ray.io/node-type: worker
  spec:
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources:
        requests:
          cpu: "3"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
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
    provreq/dry-run-changes: "[{\"op\":\"add\",\"path\":\"/spec/containers/0/imagePullPolicy\",\"value\":\"IfNotPresent\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePath\",\"value\":\"/dev/termination-log\"},{\"op\":\"add\",\"path\":\"/spec/containers/0/terminationMessagePolicy\",\"value\":\"File\"},{\"op\":\"add\",\"path\":\"/spec/dnsPolicy\",\"value\":\"ClusterFirst\"},{\"op\":\"add\",\"path\":\"/spec/enableServiceLinks\",\"value\":true},{\"op\":\"add\",\"path\":\"/spec/preemptionPolicy\",\"value\":\"PreemptLowerPriority\"},{\"op\":\"add\",\"path\":\"/spec/priority\",\"value\":0},{\"op\":\"add\",\"path\":\"/spec/restartPolicy\",\"value\":\"Always\"},{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":\"default-scheduler\"},{\"op\":\"add\",\"path\":\"/spec/securityContext\",\"value\":{}},{\"op\":\"add\",\"path\":\"/spec/terminationGracePeriodSeconds\",\"value\":30},{\"op\":\"add\",\"path\":\"/spec/tolerations\",\"value\":[{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/not-ready\",\"operator\":\"Exists\",\"tolerationSeconds\":300},{\"effect\":\"NoExecute\",\"key\":\"node.kubernetes.io/unreachable\",\"operator\":\"Exists\",\"tolerationSeconds\":300}]}]"
    provreq/template-digest: f68e847115115928a7fcf35455785c16f5e70819
  creationTimestamp: "2026-12-31T11:51:14Z"
  generation: 1
  labels:
    provreq/provision: train
  name: ppt-train-1-head
  namespace: test-2
  ownerReferences:
  - apiVersion: autoscaling.x-k8s.io/v1
    controller: true
    kind: ProvisioningRequest
    name: train-1
    uid: "14fb2d19-03d4-41e5-b9b9-6ac3a1813266"
  resourceVersion: "249"
  uid: "9074e801-bdac-4c03-a221-c204c01cb85e"
template:
  metadata:
    labels:
      app.kubernetes.io/created-by: kuberay-operator
      app.kubernetes.io/name: kuberay
      ray.io/cluster: floor
      ray.io/group: headgroup
      ray.io/is-ray-node: "yes"
      ray.io/node-type: head
  spec:
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources:
        requests:
          cpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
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
