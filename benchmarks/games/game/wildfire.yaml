kind: wildfire
name: wildfire
default_max_steps: 200
step_seconds: 0.2

size: 32
spread: 0.04
tank: 60
