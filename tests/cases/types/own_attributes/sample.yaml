spec: {config: {a: {b: 1}}, history: [{type: Ready, status: "True", reason: Done, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}, {type: Ready, status: "True", reason: Done, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
status: {conditions: [{type: Ready, status: "True", reason: Done, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
