"""Random values of each key type, as SQL literals' text.

A source has `draw(rng, drift)`, whose values cluster and move far away as `drift` goes from 0 to
1, and `extremes`, the valid values that are most likely to break a bound.
"""

import random

FLOAT_MAX = 3.4028234e38
HALF_MAX = 65504.0


def cluster_rng(rng, drift):
    """A generator that repeats itself for one of a few clusters. Drift brings new clusters."""
    return random.Random(rng.randrange(8) + int(drift * 16))


class Vectors:
    def __init__(
        self, dimensions, *, scale=1.0, brackets="{}", largest=FLOAT_MAX, grid=False, clustered=True
    ):
        """With `grid`, elements are small whole numbers, so that many distances tie."""
        self.dimensions, self.scale, self.brackets, self.grid = dimensions, scale, brackets, grid
        centres = random.Random(dimensions)
        self.centres = [
            [centres.gauss(0, 4 * clustered) for _ in range(dimensions)] for _ in range(8)
        ]
        self.extremes = [
            self.text([x] * dimensions)
            for x in (0.0, -0.0, -1.0, 1e-45, 1e-23, min(1e20, largest), largest, -largest)
        ] + [self.text([largest] + [1e-30] * (dimensions - 1))]

    def elements(self, rng, drift):
        moved = [x + 4 * rng.random() + 300 * drift for x in rng.choice(self.centres)]
        return [round(x / 2) for x in moved] if self.grid else [x * self.scale for x in moved]

    def text(self, elements):
        return self.brackets[0] + ",".join([f"{x:.9g}" for x in elements]) + self.brackets[1]

    def draw(self, rng, drift):
        return self.text(self.elements(rng, drift))


class Histograms(Vectors):
    def __init__(self, bins):
        super().__init__(bins)
        self.extremes = [self.text([1] + [0] * (bins - 1)), self.text([1 / bins] * bins)]

    def elements(self, rng, drift):
        weights = [x**4 for x in super().elements(rng, 0)]
        weights[0] *= 1 + 1000 * drift
        total = sum(weights)
        return [weight / total for weight in weights]


class Strings:
    """Families of strings that differ from their ancestor by a few edits."""

    def __init__(self, alphabet, shortest, longest, edits, *, extreme_length=300):
        self.alphabet, self.lengths, self.edits = alphabet, (shortest, longest), edits
        self.extremes = ["", " ", "a", "???", "'\\\"", "🙂🙃", "e\u0301", "é", "a" * extreme_length]

    def draw(self, rng, drift):
        family = random.Random(rng.randrange(100) + int(drift * 200))
        alphabet = self.alphabet if drift < 0.5 else "абвгд" + self.alphabet[:2]
        letters = family.choices(alphabet, k=family.randint(*self.lengths))
        for _ in range(rng.randint(0, self.edits)):
            at = rng.randint(0, len(letters))
            old = letters[at : at + 2]
            letters[at : at + 2] = rng.choice([old[1:], old[::-1], [rng.choice(alphabet), *old]])
        return "".join(letters)


class Bits:
    """`spell` writes an unsigned number of `width` bits as a value of the column's type."""

    def __init__(self, width, spell):
        self.width, self.spell = width, spell
        top = 1 << (width - 1)
        self.extremes = [spell(bits, width) for bits in (0, 1, top, top - 1, 2 * top - 1)]

    def draw(self, rng, drift):
        bits = cluster_rng(rng, drift).getrandbits(self.width)
        for _ in range(rng.randrange(self.width // 4 + 1)):
            bits ^= 1 << rng.randrange(self.width)
        return self.spell(bits, self.width)


def as_integer(bits, width):
    return str(bits - (bits >> (width - 1) << width))


def as_bit_string(bits, width):
    return f"{bits:0{width}b}"


def as_bytea(bits, width):
    return f"\\x{bits:0{width // 4}x}"


class Sets:
    """Arrays with a few very common elements, and some repeated ones."""

    def __init__(self, prefix, *extremes):
        self.prefix = prefix
        large = self.text(range(1500))
        self.extremes = ["{}", "{NULL}", "{1,1,NULL,1}", "{{1,2},{3,4}}", large, *extremes]

    def text(self, elements):
        return "{" + ",".join(f"{self.prefix}{element}" for element in elements) + "}"

    def draw(self, rng, drift):
        topic = cluster_rng(rng, drift).randrange(10_000)
        common = rng.sample(range(3), rng.randrange(4))
        return self.text(common + [topic + rng.randrange(40) for _ in range(rng.randrange(12))])


class Points:
    """Longitude and latitude, in degrees."""

    extremes = ("(0,0)", "(0,90)", "(77,90)", "(0,-90)", "(180,0)", "(-180,0)", "(1e-30,0)")

    def draw(self, rng, drift):
        town = cluster_rng(rng, drift)
        longitude, latitude = town.uniform(-170, 170), town.uniform(-80, 80)
        return f"({longitude + rng.uniform(-9, 9):.4f},{latitude + rng.uniform(-9, 9):.4f})"
