# A browser game in pixels. flappy.yaml explains each value.
kind: bird
name: flappy_pixel
default_max_steps: 7575  # 100 pipes
step_seconds: 0.02

observation: lookahead
frame_rows: 20
frame_columns: 17
view_rows: 11
view_columns: 5
cell_height: null
cell_width: null
past_frames: 1
steps_apart: 3

width: 400
height: 500
origin: 0
ceiling_kills: true
floor_margin: 24

bird_x: 50
start_y: 250
gravity: 0.5
flap_speed: -7.5

bird_top: 0
bird_bottom: 24
bird_front: 24
bird_back: 0
touch_kills: []

first_pipe_x: 300
pipe_spacing: 150
pipe_speed: 2
pipe_width: 50
gap: 130
gap_top_min: 85
gap_top_max: 285
gap_top_step: 10
scores_when: cleared
