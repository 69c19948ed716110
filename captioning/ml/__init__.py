"""The models, in plain PyTorch with no Django. See docs/methods.md.

This file imports nothing, so that the web process can read `config` and `retrieval` without torch.
"""
