"""How the search's inner functions are compiled."""

from numba import njit

# They allocate nothing, so they go without numba's reference counts, which would cost more than their work.
compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
