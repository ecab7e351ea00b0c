# A made-up kind that uses the schema features our own kinds do not.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.test.example.com}
spec:
  group: test.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .spec.colour}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: "!has(self.low) || !has(self.high) || self.low <= self.high", fieldPath: .low}
            properties:
              colour: {type: string, enum: [red, green], default: red}
              low: {type: integer, minimum: 0, exclusiveMinimum: true, multipleOf: 2}
              high: {type: number, maximum: 10.5}
              code: {type: string, pattern: '^\d+[[:alpha:]&]?\w*$'}
              day: {type: string, format: date}
              blob: {type: string, format: byte}
              note: {type: string, nullable: true, default: none}
              port:
                x-kubernetes-int-or-string: true
                anyOf: [{type: integer}, {type: string}]
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              tags:
                type: array
                maxItems: 4
                x-kubernetes-list-type: set
                items: {type: string, maxLength: 8}
              fixed:
                type: array
                maxItems: 4
                x-kubernetes-list-type: set
                x-kubernetes-validations: [{rule: self == oldSelf}]
                items: {type: string, maxLength: 8}
              selector:
                type: object
                x-kubernetes-map-type: atomic
                additionalProperties: {type: string}
              source:
                type: object
                oneOf: [{required: [url]}, {required: [path]}]
                not: {required: [never]}
                properties: {url: {type: string}, path: {type: string}, never: {type: boolean}}
              slots:
                type: array
                maxItems: 4
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, maxLength: 8}
                    label: {type: string}
                    size:
                      type: integer
                      default: 1
                      x-kubernetes-validations: [{rule: self >= oldSelf, message: may only grow}]
