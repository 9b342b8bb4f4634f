in-memory: true
protocols:
  - module: ./line-protocol.js
    port: 7070
    options:
      topic: lines
      maxLineBytes: 65536
