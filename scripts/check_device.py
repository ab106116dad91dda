"""Fail at once if a GPU is asked for and cannot be used."""

import argparse
import importlib.util
import sys


def check_device(gpu: int) -> None:
    if gpu < 0:
        return
    import torch  # slow, and not needed for the CPU

    count = torch.cuda.device_count()
    if gpu >= count:
        sys.exit(
            f"GPU {gpu} was asked for, but torch finds {count} CUDA devices. "
            "Set gpu to -1 to use the CPU."
        )
    if importlib.util.find_spec("cupy") is None:
        sys.exit("spaCy needs CuPy to use a GPU: install spacy-uq with its 'gpu' extra.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpu", type=int, help="a device number, or -1 for the CPU")
    check_device(parser.parse_args().gpu)
