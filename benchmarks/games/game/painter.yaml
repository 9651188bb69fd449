kind: painter
name: painter
default_max_steps: 1000
step_seconds: 0.1

size: 64
bucket: 400
pot: 2
