# After ssusnic/Machine-Learning-Flappy-Bird, at 60 steps a second. flappy.yaml explains each value.
kind: bird
name: flappy_trees
default_max_steps: 9103  # 100 pipes
step_seconds: 1/60

observation: lookahead
frame_rows: 20
frame_columns: 20
view_rows: 11
view_columns: 5
cell_height: null
cell_width: null
past_frames: 1
steps_apart: 3

width: 910
height: 610
origin: 0
ceiling_kills: true
floor_margin: 0

bird_x: 150
start_y: 300
gravity: 13/36
flap_speed: -227/36

bird_top: -18
bird_bottom: 18
bird_front: 18
bird_back: 0
touch_kills: [back]

first_pipe_x: 700
pipe_spacing: 300
pipe_speed: 10/3
pipe_width: 90
gap: 130
gap_top_min: 110
gap_top_max: 380
gap_top_step: 1
scores_when: cleared
