"""Fail at once if a GPU is asked for and cannot be used."""

import argparse
import sys

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpu", type=int, help="a device number, or -1 for the CPU")
    if (gpu := parser.parse_args().gpu) >= 0:
        from spacy_uq.pipeline.storage.loading import use_device  # slow, and not needed for the CPU

        try:
            use_device(gpu)
        except (ValueError, ImportError) as error:
            sys.exit(f"{error} Set gpu to -1 to use the CPU.")
