spec: {config: {a: {b: 1}}, more: [{c: {d: 2}}], byName: {e: {f: {g: 3}}, h: 4}, any: [1], value: {i: {j: 5}}}
