spec: {part: {name: a}, shared: {}}
