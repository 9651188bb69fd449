"""A bird that can't sense its own speed, with and without memory."""

import flappy

for model in ("dense", "recurrent"):
    config = flappy.configure(
        game="flappy_pixel", model=model, senses={"hide": ["speed"]}, max_steps=1500, generations=40
    )
    result = flappy.evaluate(flappy.train(config), config)
    print(f"{model}: {result['mean']:.1f} pipes, and {result['survival']:.1%} survive")
