# A strategy of your own. algo=NAME chooses this by itself for a file DIR/algo/NAME.py.
kind: own
name: own
code: null
kwargs: {}      # for its constructor
patience: null  # generations without progress before it begins again; null: never
