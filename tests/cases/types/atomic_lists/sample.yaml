spec: {container: {name: a, env: [{name: A}, {name: A}]}}
