# kubectl provreq explain train -f half-booked.yaml ; it names the part that has no capacity, and does not say that the pods can start
apiVersion: v1
kind: List
items:
- apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  metadata: {name: train, namespace: ml, uid: j, creationTimestamp: "NOW"}
  spec:
    runPolicy: {suspend: true}
    mpiReplicaSpecs:
      Launcher:
        replicas: 1
        template:
          spec:
            containers:
            - {name: c, image: x}
      Worker:
        replicas: 4
        template:
          spec:
            containers:
            - {name: c, image: x}
- apiVersion: autoscaling.x-k8s.io/v1
  kind: ProvisioningRequest
  metadata:
    name: train-1
    namespace: ml
    uid: train-1
    creationTimestamp: "NOW"
    labels: {provreq/provision: train, provreq/search: train}
    annotations: {provreq/attempt: '1'}
    ownerReferences:
    - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: train, uid: j, controller: true}
  spec:
    provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
    podSets:
    - count: 1
      podTemplateRef: {name: t}
  status:
    conditions:
    - {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: "NOW"}
    - {type: Provisioned, status: 'True', reason: CapacityIsProvisioned, message: '', lastTransitionTime: "NOW"}
- apiVersion: autoscaling.x-k8s.io/v1
  kind: ProvisioningRequest
  metadata:
    name: train-launcher-1
    namespace: ml
    uid: train-launcher-1
    creationTimestamp: "NOW"
    labels: {provreq/provision: train-launcher, provreq/search: train}
    annotations: {provreq/attempt: '1'}
    ownerReferences:
    - {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: train, uid: j, controller: true}
  spec:
    provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
    podSets:
    - count: 1
      podTemplateRef: {name: t}
  status:
    conditions:
    - {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: "NOW"}
    - {type: Provisioned, status: 'False', reason: CapacityIsNotFound, message: '', lastTransitionTime: "NOW"}
