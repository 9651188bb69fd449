kind: forager
name: forager
default_max_steps: 300
step_seconds: 0.05

foods: 5
speed: 0.05
wolf_speed: 0.015
turn: 0.35
reach: 0.12
hunger: 0.015
