"""The three rule sets, straight from the table in docs/flappy.md, sharing no code with the game."""

from fractions import Fraction as F
from math import floor

TABLE = {
    "flappy": {
        "size": (40, 15),
        "bird_x": 5,
        "start": 7,
        "gravity": F("0.4"),
        "flap": -2,
        "floor": 15,
        "pipes": (F("41.2"), F("20.4"), F("1.2")),
        "width": 4,
        "gap": 6,
        "tops": range(4, 8),
        "middle": F("2.5"),
        "dangerous": lambda x: 2 <= x <= 5,
        "safe": lambda d: F("-0.5") <= d < F("5.5"),
        "scored": lambda x: x < 5,
    },
    "flappy_pixel": {
        "size": (400, 500),
        "bird_x": 50,
        "start": 250,
        "gravity": F("0.5"),
        "flap": F("-7.5"),
        "floor": 476,
        "pipes": (300, 150, 2),
        "width": 50,
        "gap": 130,
        "tops": range(85, 286, 10),
        "middle": 53,
        "dangerous": lambda x: 0 < x < 74,
        "safe": lambda d: 0 <= d <= 106,
        "scored": lambda x: x <= 0,
    },
    "flappy_trees": {
        "size": (910, 610),
        "bird_x": 150,
        "start": 300,
        "gravity": F(13, 36),
        "flap": F(-227, 36),
        "floor": 610,
        "pipes": (700, 300, F(10, 3)),
        "width": 90,
        "gap": 130,
        "tops": range(110, 381),
        "middle": 65,
        "dangerous": lambda x: 60 <= x < 168,
        "safe": lambda d: 18 <= d <= 112,
        "scored": lambda x: x < 60,
    },
}


class Reference:
    def __init__(self, name, gap_tops):
        self.name, self.rules, self.tops = name, TABLE[name], gap_tops
        first, spacing, _ = self.rules["pipes"]
        self.xs = [F(first) + k * spacing for k in range(len(gap_tops))]
        self.y, self.v, self.score, self.cause = F(self.rules["start"]), F(0), 0, None

    def step(self, flap):
        r = self.rules
        self.v = F(r["flap"]) if flap else self.v + r["gravity"]
        self.y += self.v
        if self.name == "flappy" and self.y < 1:
            self.y, self.v = F(1), F(0)
        self.cause = "ceiling" if self.y < 0 else "floor" if self.y > r["floor"] else None
        self.xs = [x - r["pipes"][2] for x in self.xs]
        self.score = sum(map(r["scored"], self.xs))
        for x, g in zip(self.xs, self.tops, strict=True):
            if not self.cause and r["dangerous"](x) and not r["safe"](self.y - g):
                self.cause = "upper_pipe" if self.y - g < r["middle"] else "lower_pipe"

    def tracker_flaps(self, line):
        return self.y + self.v + self.rules["gravity"] >= self.tops[self.score] + line

    def observe(self, kind):
        r, y, v = self.rules, self.y, self.v
        (width, height), gap, f, m = r["size"], r["gap"], abs(r["flap"]), r["middle"]
        x, g, following = self.xs[self.score], self.tops[self.score], self.tops[self.score + 1]

        def clamp(value, limit):
            return max(-limit, min(limit, value))

        if kind == "features":
            across = (x - r["bird_x"]) / width
            return [y / height, clamp(v / (2.5 * f), 1), across, g / height, (g + gap) / height]
        if kind == "lookahead":
            across, drop = (x - r["bird_x"]) / r["pipes"][1], (following - g) / gap
            return [(y - g - m) / gap, v / f, across, drop, y / height, r["dangerous"](x)]
        return [200 * clamp(x + r["width"], 700) / 700, 200 * clamp(y - g - m, 800) / 800]

    def frame(self):
        cells = {(floor(self.y + F(1, 2)), 5): 1.0}
        for x, g in zip(self.xs, self.tops, strict=True):
            for column in range(round(x), round(x) + 4):
                cells.update({(row, column): 0.5 for row in range(1, 16) if not g <= row <= g + 5})
        return [[cells.get((row, column), 0.0) for column in range(1, 41)] for row in range(1, 16)]
