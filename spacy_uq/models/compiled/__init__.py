"""The default networks' prediction on a CPU, step for step as in `nn/`, on compiled kernels.

The modules in `nn/` define the models, and serve training, GPUs and other architectures. These
give the same results, which tests/models/test_compiled.py checks. Whatever depends on one word
alone is worked out once for that word, and cached.
"""
