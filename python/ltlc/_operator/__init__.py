"""A kernel as one operator of a framework, with the rules that PyTorch and JAX have in common.

The operator takes arrays in *slots* and returns those of other slots. A slot is a role of the C
ABI and the name of a port. For a kernel F with inputs x, cotangents c and directions d:

    output    F(x)
    gradient  G(x, c)    = c · F'(x)
    tangent   T(x, d)    = F'(x) · d
    hvp       H(x, c, d) = c · F''(x) · d

The derivatives of the operator, and the operator over one more axis, are calls of the same
operator, so that transforms compose in any order.
"""
