# One workload of each kind and shape. The annotation `pod-sets` gives Kueue's names and counts, and
# `real-counts` those of the pods that will exist, where they differ.
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  labels: {app: notebook}
  annotations: {pod-sets: main=1}
spec:
  schedulingGates: [{name: example.com/capacity}]
  containers: [{name: main, image: example.com/main:1, resources: {limits: {nvidia.com/gpu: 1, cpu: 0.5}}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: bare
  annotations: {pod-sets: main=1}
spec:
  completions: 5
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.com/main:1}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: few-completions
  annotations: {pod-sets: main=2, provreq.kueue.x-k8s.io/maxRunDurationSeconds: "7200"}
spec:
  parallelism: 5
  completions: 2
  template:
    metadata:
      annotations:
    spec:
      restartPolicy: Never
      nodeSelector:
      fieldOfALaterKubernetes: {kept: true}
      containers: [{name: main, image: example.com/main:1}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: annotated-by-its-author
  annotations: {pod-sets: main=3}
spec:
  parallelism: 3
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/consume-provisioning-request: other
        autoscaling.x-k8s.io/provisioning-class-name: other
    spec:
      restartPolicy: Never
      nodeSelector: {pool: gpus}
      containers: [{name: main, image: example.com/main:1}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  annotations: {provreq.kueue.x-k8s.io/maxRunDurationSeconds: "600"}
spec:
  replicas: 3
  selector: {matchLabels: {app: serve}}
  template:
    metadata:
      labels: {app: serve}
      annotations: {pod-sets: main=3, provreq.kueue.x-k8s.io/maxRunDurationSeconds: "3600"}
    spec:
      nodeSelector: {}
      containers: [{name: main, image: example.com/main:1}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
  annotations: {pod-sets: main=4}
spec:
  replicas: 4
  selector: {matchLabels: {app: shards}}
  template:
    metadata:
      labels: {app: shards}
      annotations: {}
    spec:
      volumes: [{name: scratch, emptyDir: {}}]
      initContainers: [{name: load, image: example.com/load:1, volumeMounts: [{name: data, mountPath: /data}]}]
      containers:
      - name: main
        image: example.com/main:1
        volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /scratch}]
        volumeDevices: [{name: raw, devicePath: /dev/raw}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - metadata: {name: raw}
    spec: {accessModes: [ReadWriteOnce], volumeMode: Block, resources: {requests: {storage: 1Gi}}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: slices
  annotations: {pod-sets: driver=1 workers=6 spare=0}
spec:
  replicatedJobs:
  - name: driver
    template: {spec: {template: {spec: {containers: [{name: main, image: example.com/main:1}]}}}}
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 4
        completions: 3
        template: {spec: {containers: [{name: main, image: example.com/main:1}]}}
  - name: spare
    replicas: 0
    template: {spec: {template: {spec: {containers: [{name: main, image: example.com/main:1}]}}}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
  annotations: {pod-sets: head=1 gpu-workers=8 cpus=1, real-counts: 1 8}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template: {spec: {containers: [{name: head, image: example.com/ray:1}]}}
  workerGroupSpecs:
  - groupName: GPU-workers
    replicas: 2
    numOfHosts: 4
    template: {spec: {containers: [{name: worker, image: example.com/ray:1}]}}
  - groupName: cpus
    numOfHosts: 0
    template: {spec: {containers: [{name: worker, image: example.com/ray:1}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-default-submitter
  annotations: {pod-sets: head=1 workers=2 submitter=1}
spec:
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: example.com/ray:1}]}}
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template: {spec: {containers: [{name: worker, image: example.com/ray:1}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-own-submitter
  annotations: {pod-sets: head=1 submitter=1}
spec:
  submissionMode: K8sJobMode
  submitterPodTemplate: {spec: {restartPolicy: Never, containers: [{name: submit, image: example.com/submit:1}]}}
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: example.com/ray:1}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-sidecar
  annotations: {pod-sets: head=1}
spec:
  submissionMode: SidecarMode
  rayClusterSpec:
    enableInTreeAutoscaling: true
    autoscalerOptions: {resources: {requests: {cpu: 2}}}
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: example.com/ray:1}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ray-http
  annotations: {pod-sets: head=1}
spec:
  submissionMode: HTTPMode
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: example.com/ray:1}]}}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: torch
  annotations: {pod-sets: master=1 worker=7}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 7
      template: {spec: {containers: [{name: pytorch, image: example.com/torch:1}]}}
    Master:
      template: {spec: {containers: [{name: pytorch, image: example.com/torch:1}]}}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: torch-elastic
  annotations: {pod-sets: worker=2}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: pytorch, image: example.com/torch:1}]}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi
  annotations: {pod-sets: launcher=1 worker=16}
spec:
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template: {spec: {containers: [{name: launcher, image: example.com/mpi:1}]}}
    Worker:
      replicas: 16
      template: {spec: {containers: [{name: worker, image: example.com/mpi:1}]}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi-default-workers
  annotations: {pod-sets: launcher=1 worker=1, real-counts: "1"}
spec:
  mpiReplicaSpecs:
    Launcher: {template: {spec: {containers: [{name: launcher, image: example.com/mpi:1}]}}}
    Worker: {template: {spec: {containers: [{name: worker, image: example.com/mpi:1}]}}}
---
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tf
  annotations: {pod-sets: chief=1 ps=2 worker=4}
spec:
  tfReplicaSpecs:
    Worker: {replicas: 4, template: {spec: {containers: [{name: tensorflow, image: example.com/tf:1}]}}}
    PS: {replicas: 2, template: {spec: {containers: [{name: tensorflow, image: example.com/tf:1}]}}}
    Chief: {template: {spec: {containers: [{name: tensorflow, image: example.com/tf:1}]}}}
---
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: jax
  annotations: {pod-sets: worker=3}
spec:
  jaxReplicaSpecs:
    Worker: {replicas: 3, template: {spec: {containers: [{name: jax, image: example.com/jax:1}]}}}
---
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: boost
  annotations: {pod-sets: master=1 worker=2}
spec:
  xgbReplicaSpecs:
    Master: {template: {spec: {containers: [{name: xgboost, image: example.com/boost:1}]}}}
    Worker: {replicas: 2, template: {spec: {containers: [{name: xgboost, image: example.com/boost:1}]}}}
---
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: paddle
  annotations: {pod-sets: worker=2}
spec:
  paddleReplicaSpecs:
    Worker: {replicas: 2, template: {spec: {containers: [{name: paddle, image: example.com/paddle:1}]}}}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: groups
  annotations: {pod-sets: leader=2 worker=6}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 4
    leaderTemplate: {spec: {containers: [{name: lead, image: example.com/serve:1}]}}
    workerTemplate: {spec: {containers: [{name: work, image: example.com/serve:1}]}}
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: ray-service
  annotations: {pod-sets: head=1 capped=9 paused=2, real-counts: 1 3}
spec:
  rayClusterConfig:
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: example.com/ray:1}]}}
    workerGroupSpecs:
    - groupName: capped
      replicas: 9
      maxReplicas: 3
      template: {spec: {containers: [{name: worker, image: example.com/ray:1}]}}
    - groupName: paused
      replicas: 2
      suspend: true
      template: {spec: {containers: [{name: worker, image: example.com/ray:1}]}}
