"""The built-in kinds of task. Each has its section of the job file, its planning and its checks."""
