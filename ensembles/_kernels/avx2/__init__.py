"""Holds the AVX2 build of each kernel; import kernels from the parent package."""
