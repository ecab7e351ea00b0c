spec: {name: {}, type: {http_get: {}}, either: {left: 1}, tags: {a: [{key: k}]}, boxed: {FIRST_WORD: a}, number: "7"}
