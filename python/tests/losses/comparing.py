"""Compares a drop-in with its original."""

import torch
from torch.testing import assert_close


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def gradient(value, x):
    return torch.autograd.grad(value.sum(), x)[0]


def assert_same(ours, theirs, *leaves, tolerance=1e-9):
    """In shape, value and gradient. Each entry has its own weight, of either sign."""
    weights = 2 * torch.randn(ours.shape)
    both = [
        (value, torch.autograd.grad(value, leaves, weights.to(value), retain_graph=True))
        for value in (ours, theirs)
    ]
    assert_close(*both, rtol=tolerance, atol=tolerance, check_dtype=False)


def real_steps(lengths, extent):
    return torch.arange(extent) < torch.as_tensor(lengths)[:, None]
