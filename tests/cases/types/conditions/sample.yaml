spec: {"n": 1}
status: {conditions: [{type: Ready, status: "True", reason: Done, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}
