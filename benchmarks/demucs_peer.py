"""Run HT Demucs on noise and print the seconds that its model took: demucs_peer.py SECONDS DEVICE.

Runs in an environment with torch and demucs. The weights are random, which costs the same as the
released ones. It neither loads weights nor reads and writes audio, which flatters it a little.
"""

import sys
import time

import torch
from demucs.apply import apply_model
from demucs.htdemucs import HTDemucs

RELEASED = {"bottom_channels": 512, "dconv_mode": 3, "segment": 7.8}
"""Where the published model differs from the class's defaults."""


def main() -> None:
    seconds, device = float(sys.argv[1]), sys.argv[2]
    network = HTDemucs(sources=["drums", "bass", "other", "vocals"], **RELEASED)
    network.eval()
    noise = torch.rand(1, network.audio_channels, round(seconds * network.samplerate)) - 0.5
    for _ in range(1 if device == "cpu" else 2):  # A GPU is timed warm.
        start = time.perf_counter()
        apply_model(network, noise, device=device)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
