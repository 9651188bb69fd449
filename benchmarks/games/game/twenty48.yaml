kind: twenty48
name: twenty48
default_max_steps: 150
step_seconds: 0.3

size: 3
winning_tile: 128
