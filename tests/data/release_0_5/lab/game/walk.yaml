default_max_steps: 100
step_seconds: 0.05
kind: walk
name: walk
