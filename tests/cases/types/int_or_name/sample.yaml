spec: {target: null, others: [80, web]}
