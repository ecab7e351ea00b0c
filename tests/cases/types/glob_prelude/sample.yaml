spec: {labels: {a: b}, env: [{name: A}], size: 1Gi}
status: {conditions: [{type: Ready, status: "True", reason: Done, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
