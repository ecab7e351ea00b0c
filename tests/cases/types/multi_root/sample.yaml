spec: {pieces: [{name: a}]}
