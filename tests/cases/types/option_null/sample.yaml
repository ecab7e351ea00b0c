spec: {present: {}, list: [a, null]}
status: {ready: true}
