"""The default networks again, rearranged for prediction on a CPU.

The modules in `nn/` define the models, and serve training, GPUs and other architectures. These
give the same results, which tests/models/test_folded.py checks, in a fraction of the time: they
multiply weights together beforehand, work on each distinct word once, and index with numpy.
"""
