defaults:
  - _self_
  - algo: ga  # first, so that a game may choose another
  - game: flappy
  - model: dense
  - pairing: null  # conf/pairing/GAME_MODEL.yaml, if there is one
  - experiment: null

selection: null  # your own operators for a genetic algorithm: files under --config-dir
crossover: null
mutation: null
senses:
  hide: []    # inputs that the network sees as 0, by name
  ignore: []  # inputs to which training gives no weight; a network from elsewhere may use them
  noise: 0    # the deviation of Gaussian noise that is added to each input

fitness: auto    # one of ours, or your own; auto: the game's usual one; score_then_steps for yours
normalise: auto  # learn the observations' scale; auto: for float scores and continuous actions

population_size: 256
generations: 500            # the most to play, counting those before a resume
restart_every: null         # generations between fresh populations; the champion is kept
episodes: auto              # fresh training courses a generation; auto: 8, or more for short matches
enough_steps: null          # play fewer courses, if fewer give an individual this many steps
hard_share: 0.75            # for birds: the share of those that have many extreme gaps
validation_episodes: 16384  # courses that a champion must pass to end the run
test_episodes: 1000         # courses for the final result
validation_steps: auto      # play more courses than those, while their steps come to well under this;
test_steps: auto            # auto: 50,000 and 100,000 if the number of courses is auto, else null
max_steps: auto             # an episode's limit; auto is the game's own
training_steps: null        # a shorter limit for the training courses alone
short_steps: null           # train on only so many, while that picks the same kind of players

validation:
  candidates: 4  # genomes tried at a time
  first: 64      # courses that they all play; the best goes on if it is on target
  every: 1       # generations between tries, at most

drills:        # for birds: short courses that killed the fittest, which everyone must then pass
  kept: 128    # 0: none
  tries: 1024  # courses a generation in which to look for them

self_play:         # for a game of two players
  opponents: 4     # in a generation; they share its episodes
  hall_share: 0.5  # of those, from the hall of fame of earlier champions; the rest are individuals
  hall_size: 16    # the most champions that it keeps

archive:           # keeps the best player for each kind of behaviour
  measures: []     # the counters that tell kinds apart, such as [x, y]; []: no archive
  cells: null      # along each measure, or one total; null: 100 x 100, or about as many
  ranges: null     # [low, high] for each; null: the game's own, or found in the first generations
  floor: null      # the fitness from which the QD score counts; null: as for ranges, and at most 0
  test_courses: 8  # on which the elites play again at the end

target_score: auto  # stop at this mean validation score; auto: at the game's goal; null: never
max_seconds: null   # stop soon after this much training time,
max_live_steps: null  # or after the generation that passes this many steps in training

until_proved: false       # in place of target_score, train until a proof of immortality holds
proof_states: 1000000000  # past this many, a proof is undecided

gif_seconds: 8          # of best.gif, which TensorBoard plays too; 0: none
watch: false            # show the flock in the terminal while it trains:
watch_after: 0          # after this generation,
watch_every: 1          # every so many,
watch_only_best: false  # only if there is a new champion,
watch_seconds: 10       # and for at most this long

seed: 0
name: null     # ends the run folder's name
device: auto   # auto, cpu or cuda
engine: auto   # auto, tensor or fused
threads: null  # null: every core, or OMP_NUM_THREADS

data: null       # a CSV of decisions to imitate, in place of playing
resume: null     # a run to go on with
init_from: null  # a run whose champion starts this one
against: null    # in place of self-play: a run whose champion is the opponent, or `random`
# neat_config=FILE, among the settings, reads them from a config file of neat-python's

hydra:
  run:
    dir: ""  # empty: a new folder in outputs/
  sweep:
    dir: ""
    subdir: ""  # empty: the job's number
