kind: flood
name: flood
default_max_steps: 576
step_seconds: 0.1

size: 24
rocks: 4
