kind: blocks
name: blocks
default_max_steps: 1000
step_seconds: 0.2

rows: 22
columns: 10
