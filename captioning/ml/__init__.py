"""The models, in plain PyTorch with no Django. See docs/methods.md.

No `__init__.py` here imports anything, so the web process can read the configs without loading torch.
"""
