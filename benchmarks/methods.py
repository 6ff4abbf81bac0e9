"""Each paper's method beside its published figures: `python -m benchmarks.methods [PART ...]`."""

from benchmarks import fuzzy, images
from benchmarks.measuring import print_parts

if __name__ == "__main__":
    print_parts([*fuzzy.PARTS, *images.PARTS])
