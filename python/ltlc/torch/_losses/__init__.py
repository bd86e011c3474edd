"""The drop-in losses. Each arranges its arguments for a `Layer` of the cookbook.

Shapes and options are checked before the call. Lengths and labels are left to the kernel, which
checks them anyway, and only when it refuses does Python look for the argument at fault. So a good
call reads no tensor's values twice, and `torch.compile` meets no branch on them.
"""
