"""A pygame game, trained with a config file of neat-python's.

Run: python examples/pygame_catch/catch.py
"""

import random
from collections.abc import Callable
from pathlib import Path

import pygame

import flappy

pygame.init()
WINDOW = pygame.display.set_mode((400, 300))
FRUIT = pygame.Surface((12, 12))
FRUIT.fill("orange")


def play(network: Callable, draw: bool = False) -> int:
    """Count the fruit that a basket catches in 2,000 frames."""
    basket, fruit = pygame.Rect(180, 280, 40, 10), FRUIT.get_rect(top=300)
    caught = wind = 0
    for _ in range(2000):
        if fruit.top >= 300:
            fruit.topleft, wind = (random.randrange(100, 288), 0), random.randint(-2, 2)
        offset = fruit.centerx - basket.centerx
        left, right = network((offset / 50, basket.x / 400, fruit.y / 300, wind / 2))
        basket.x = min(max(basket.x + 5 * (right > 0.5) - 5 * (left > 0.5), 0), 360)
        fruit.move_ip(wind, 6)
        if basket.colliderect(fruit):
            caught, fruit.top = caught + 1, 300
        if draw:
            show(basket, fruit)
    return caught


def show(basket: pygame.Rect, fruit: pygame.Rect) -> None:
    if pygame.event.get(pygame.QUIT):
        raise SystemExit
    WINDOW.fill("skyblue")
    WINDOW.fill("brown", basket)
    WINDOW.blit(FRUIT, fruit)
    pygame.display.flip()
    pygame.time.wait(5)


game = flappy.Function(
    play, inputs=["offset", "basket", "height", "wind"], outputs=["left", "right"]
)

if __name__ == "__main__":
    config = flappy.configure(
        game=game, neat_config=Path(__file__).with_name("config.txt"), generations=30
    )
    champion = flappy.train(config, run=True)
    print("It caught", play(flappy.network(champion, config), draw=True))
