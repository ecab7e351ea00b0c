spec: {roles: {a: {count: 1}}, spares: [{count: 2}]}
