# @package _global_
# Chrome's offline game at 60 frames a second, and the training settings that suit it.
game:
  kind: trex
  name: trex
  default_max_steps: 18000  # five minutes
  step_seconds: 1/60

  observation: classic  # classic, view: jump or not; lookahead: run, jump or duck, at every frame
  start_speed: 6        # pixels a frame; each frame adds 0.001
  top_speed: 13.001

  view_rows: 3      # observation=view is a picture of what lies ahead
  view_columns: 12
  cell_height: 27   # pixels
  cell_width: 26    # at top speed, an obstacle moves two cells in four steps
  past_frames: 1    # earlier views that the network sees too,
  steps_apart: 4    # this many steps apart

episodes: 4
validation_episodes: 4096
generations: 150
