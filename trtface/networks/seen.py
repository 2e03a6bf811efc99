"""The photos that a model was trained on, which a fair evaluation leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass

_HASH_BYTES = 8


@dataclass(frozen=True)
class SeenPhotos:
    """Iterating gives the name and short hash of each photo that people labelled."""

    named: frozenset[tuple[str, str]] = frozenset()
    model_labelled: bytes = b""  # their short hashes alone, end to end, since they can be very many

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self.named)

    def __or__(self, other: "SeenPhotos") -> "SeenPhotos":
        return SeenPhotos(self.named | other.named, b"".join(sorted(self._unnamed() | other._unnamed())))

    def hashes(self) -> set[str]:
        return {digest for _, digest in self.named} | {digest.hex() for digest in self._unnamed()}

    def _unnamed(self) -> set[bytes]:
        joined = self.model_labelled
        return {joined[start : start + _HASH_BYTES] for start in range(0, len(joined), _HASH_BYTES)}
