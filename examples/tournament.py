import torch

import flappy


def tournament(fitness: torch.Tensor, count: int) -> torch.Tensor:
    rivals = torch.randint(len(fitness), (count, 8))  # eight for each child; the fittest breeds
    return rivals[torch.arange(count), fitness[rivals].argmax(1)]


config = flappy.configure(
    selection=tournament,
    mutation=lambda genomes: genomes + torch.randn_like(genomes) * (torch.rand_like(genomes) < 0.1),
)
print(flappy.evaluate(flappy.train(config), config))
