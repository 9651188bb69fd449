kind: catcher
name: catcher
default_max_steps: 120
step_seconds: 0.15

rows: 8
columns: 6
drop_every: 4
lives: 3
