# A terminal game on a grid of cells. y points down; speeds are per step.
# Lengths are exact: write 0.4 or 13/36.
kind: bird
name: flappy
default_max_steps: 1000  # 58 pipes
step_seconds: 0.1

observation: features  # features, lookahead, offsets, frame or view
frame_rows: 15
frame_columns: 40
view_rows: 11      # the view is a picture around the bird
view_columns: 5
cell_height: null  # null: the view is two gaps high,
cell_width: null   # and one pipe_spacing wide
past_frames: 1     # earlier views that the network sees too,
steps_apart: 3     # this many steps apart

width: 40
height: 15
origin: 1             # the field's first x and y, and so the ceiling
ceiling_kills: false  # if not, the ceiling stops the bird
floor_margin: 0       # the bird dies when y > height - floor_margin

bird_x: 5
start_y: 7
gravity: 0.4
flap_speed: -2

# The bird's box, as offsets from (bird_x, y). Here it is the cell (5, round y).
bird_top: 0.5
bird_bottom: 0.5
bird_front: 0
bird_back: 1
touch_kills: [bottom, front, back]  # the sides at which exactly touching a pipe counts

first_pipe_x: 41.2
pipe_spacing: 20.4
pipe_speed: 1.2
pipe_width: 4
gap: 6
gap_top_min: 4
gap_top_max: 7
gap_top_step: 1
scores_when: entered  # entered: its left edge is past bird_x; cleared: it can't be hit any more
