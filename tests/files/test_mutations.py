"""A brief, seeded pass of the fuzzing targets. fuzz/fuzz.py runs them for longer, guided by coverage."""

import random
from contextlib import suppress

import pytest

from drumsep.errors import DrumsepError
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_inputs_are_read_soundly_or_refused(name, tmp_path):
    check, seeds = TARGETS[name]
    rng = random.Random(0)
    for seed in seeds():
        check(seed, tmp_path)
        for _ in range(60):
            data = bytearray(seed)
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(len(data))
                data[at : at + rng.choice((1, 1, 1, 0, 4))] = [rng.choice((0, 127, 255, rng.choice(seed)))]
            with suppress(DrumsepError):
                check(bytes(data), tmp_path)
