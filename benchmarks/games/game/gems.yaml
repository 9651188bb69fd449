kind: gems
name: gems
default_max_steps: 200
step_seconds: 0.3

size: 12
colours: 6
