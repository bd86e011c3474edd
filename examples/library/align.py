"""Soft-DTW from a compiled library, with nothing but the standard library:

ltlc compile examples/cookbook/dtw.ltl -o libalign.so
python3 examples/library/align.py ./libalign.so
"""

import ctypes
import json
import sys
from ctypes import POINTER, byref, c_double, c_int64, c_uint64, c_void_p


class Buffer(ctypes.Structure):
    _fields_ = [("data", POINTER(c_double)), ("strides", POINTER(c_int64))]


class Args(ctypes.Structure):
    _fields_ = [
        ("size", c_uint64),
        ("sizes", POINTER(c_int64)),
        ("lengths", POINTER(POINTER(c_int64))),
        ("begin", c_int64),
        ("end", c_int64),
        ("temperature", c_double),
        *[
            (role, POINTER(Buffer))
            for role in [
                "inputs",
                "outputs",
                "cotangents",
                "gradients",
                "directions",
                "tangents",
                "hvps",
            ]
        ],
        ("tape", c_void_p),
        ("tape_bytes", c_uint64),
        ("scratch", c_void_p),
        ("scratch_bytes", c_uint64),
        ("fault", c_void_p),
    ]


class Memory(ctypes.Structure):
    _fields_ = [("tape_bytes", c_uint64), ("scratch_bytes", c_uint64), ("lanes", c_uint64)]


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"error: status {status}")


def main(path: str) -> None:
    library = ctypes.CDLL(path)
    manifest = ctypes.string_at(byref(ctypes.c_char.in_dll(library, "ltlc_manifest")))
    print("kernel", json.loads(manifest)["kernels"][0]["name"])

    cost, value = (c_double * 9)(0, 1, 4, 1, 0, 1, 4, 1, 0), (c_double * 1)()
    args = Args(size=ctypes.sizeof(Args), sizes=(c_int64 * 2)(3, 3), end=1, temperature=0.5)
    args.inputs, args.outputs = (Buffer * 1)(Buffer(cost)), (Buffer * 1)(Buffer(value))

    needs = Memory()
    check(library.align_dtw_f64_value_memory(byref(args), byref(needs)))
    scratch = ctypes.create_string_buffer(needs.scratch_bytes)
    args.scratch, args.scratch_bytes = ctypes.addressof(scratch), needs.scratch_bytes
    check(library.align_dtw_f64_value(byref(args)))
    print(f"value {value[0]:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
