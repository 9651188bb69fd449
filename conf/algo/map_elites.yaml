# @package _global_
# MAP-Elites: it breeds from the archive, which keeps the best player of each kind.
algo:
  kind: map_elites
  name: map_elites
  sigma_min: 0.003 # each child draws the size of its noise from this range
  sigma_max: 0.3
  sigma_line: 0.2  # of its step toward or away from a second elite; 0: the first MAP-Elites

target_score: null  # one good player doesn't fill an archive
