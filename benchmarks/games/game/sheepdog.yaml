kind: sheepdog
name: sheepdog
default_max_steps: 200
step_seconds: 0.05

flock: 32
sight: 0.2
fear: 0.25
