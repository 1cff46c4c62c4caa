"""Triton kernels. Only this package imports triton, and only when it is chosen.

With TRITON_INTERPRET=1 they run on a CPU.
"""
