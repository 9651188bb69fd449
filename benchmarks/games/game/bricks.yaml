kind: bricks
name: bricks
default_max_steps: 1000
step_seconds: 0.04

rows: 12
columns: 28
height: 32
paddle_width: 6
