devices:
  here: {transport: local, folder: ./device, tags: [desk]}
