spec: {storage: {className: fast, sizeGb: 1}, backup: {}}
