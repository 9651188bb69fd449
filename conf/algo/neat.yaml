# @package _global_
# NEAT, which grows networks from minimal ones. It brings model=graph.
population_size: 150
algo:
  kind: neat
  name: neat
  species:
    threshold: 4.0           # the distance within which a genome joins a species;
    most: 8                  # it rises while there are more species than this. null: it stays
    weight_coefficient: 0.4  # what a difference in weights counts, where an unshared link is 1
    stagnation: 30           # generations without a new record, after which a species dies out,
    protected: 2             # unless it is among so many best
    record: max              # what sets a record: the members' max or mean fitness
    least: 0                 # places that a species keeps until it dies out
    distance: paper          # or per_gene, which is divided by the genomes' size
  survivor_share: 0.1       # the best of each species, who may breed
  elite_from: 6             # a species of this size keeps its best members unchanged:
  elites: 1                 # so many. The best of all is always kept.
  crossover_rate: 0.75      # the share of children with two parents
  interspecies_rate: 0.001  # the chance that the second parent is drawn from any species
  stay_disabled: 0.75       # the chance that a link is disabled, if it is in either parent
  mutation:
    add_node: 0.03     # each child's chance of a new node,
    add_link: 0.8      # of a new link,
    child_rate: 0.8    # and of other weights. If so,
    gene_rate: 0.25    # this share of its weights changes;
    replace_rate: 0.02 # this share of those is drawn anew, and the rest get noise,
    sigma_min: 0.1     # whose size each child draws from this range
    sigma_max: 3.0
    max_weight: 30
    new_mean: 0        # of a weight that is drawn anew, or a new link's
    new_scale: 1.0
    biases: null       # their own values for the keys from gene_rate to here
    link_tries: 8      # at finding two nodes that are not linked yet
    delete_node: 0     # each child's chance of losing a hidden node,
    delete_link: 0     # or a link
    toggle_rate: 0     # each link's chance of being turned on or off
    activation_rate: 0 # each node's chance of drawing from model.activations
  patience: null  # generations without progress before it begins again; null: never
