apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ovens.ovens.example.com}
spec:
  group: ovens.example.com
  names: {kind: Oven, plural: ovens}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [heat]
            properties:
              place: {type: object, nullable: true, required: [room], properties: {room: {type: string}}}
              heat: {type: object, required: [degrees], properties: {degrees: {type: integer, format: uint32, minimum: 0}}}
