spec: {hz: 440}
