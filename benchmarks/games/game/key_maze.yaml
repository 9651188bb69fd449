kind: key_maze
name: key_maze
default_max_steps: 60
step_seconds: 0.2

key_points: 1
door_points: 3
