# @package _global_
# Any Gymnasium environment, and training settings that suit most of them.
defaults:
  - override /algo: cma_fine

game:
  kind: gym
  id: null     # such as Hopper-v5
  kwargs: {}   # for gymnasium.make
  timeout: 30  # seconds, after which a call to the environment counts as hanging
  masks: true  # keep to info["action_mask"] or action_masks(), if it has one
  info: auto   # keys of `info` whose last values become counters; auto: those in archive.measures

  name: auto               # these four are the environment's own
  default_max_steps: auto
  step_seconds: auto
  endless: auto

# docs/gymnasium.md says what each `auto` stands for, and `--cfg job` shows it.
fitness: auto
population_size: 33
episodes: auto
enough_steps: auto
training_steps: auto
short_steps: auto
generations: 10000
max_live_steps: auto
validation_episodes: auto
test_episodes: auto
validation: {candidates: 1, first: 1000, every: 16}
