services: [
