"""Fast CPU prediction for the default networks, built on the compiled kernels.

The modules in `nn/` define the models, and are used for training, on GPUs and for other
architectures. The classes here mirror them step by step and give the same results, which
tests/models/test_compiled.py checks. Anything that depends on only one word is computed once for
that word, and cached.
"""
