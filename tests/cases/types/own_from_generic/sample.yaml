spec: {hz: {least: 440}, speed: {least: Slow}}
