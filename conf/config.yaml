defaults:
  - _self_
  - game: flappy
  - model: dense
  - algo: ga
  - experiment: null

fitness: progress  # progress, score, steps or distance: flappy/evolution/fitness.py

population_size: 256
generations: 500            # the most to play, counting those before a resume
restart_every: null         # generations between fresh populations; the champion is kept
episodes: 8                 # fresh training courses a generation, the same for everyone
hard_share: 0.75            # of those, made mostly of the highest and the lowest gap
validation_episodes: 16384  # courses that a champion must pass to end the run
test_episodes: 1000         # courses for the final result
max_steps: auto             # an episode's limit; auto is the game's own
training_steps: null        # a shorter limit for the training courses alone

drills:        # short courses that killed the fittest, which everyone then has to pass
  kept: 128    # 0: none
  tries: 1024  # courses a generation in which to look for them

target_score: auto  # stop at this mean validation score; auto: at no deaths; null: never
max_seconds: null   # stop after the generation that passes this much training time

until_proved: false       # in place of target_score, train until a proof of immortality holds
proof_states: 1000000000  # past this many, a proof is undecided

seed: 0
name: null     # ends the run folder's name
device: auto   # auto, cpu or cuda
engine: auto   # auto, tensor or fused
threads: null  # null: every core

resume: null     # a run to go on with
init_from: null  # a run whose champion starts this one

hydra:
  run:
    dir: ""  # empty: a new folder in outputs/
  sweep:
    dir: ""
    subdir: ${hydra.job.num}
