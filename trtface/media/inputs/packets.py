"""A video file's packets: on one timeline across joins, and checked against the length that the file states."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

from trtface.errors import TrtfaceError

_BACKWARD_JUMP, _FORWARD_JUMP = Fraction(1, 10), 10  # seconds; smaller steps are jitter and lost packets
_SAME_JUMP = 1  # seconds by which picture and sound may differ at one join
_STATE_THEIR_LENGTH = {"mp4", "matroska", "flv", "mxf"}  # for other formats FFmpeg only estimates it
_UNKNOWN_AVI_LENGTH = 2**30  # what an AVI states if it was written to a pipe


def is_broadcast(container: Any) -> bool:
    """Whether it is of a format, such as MPEG-TS, that is made to survive lost packets and to be joined end to end."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def continuous_packets(container: Any) -> Iterator[Any]:
    """The packets of all streams. Where the clock jumps, all streams are shifted alike, so that they stay in step."""
    if not is_broadcast(container):
        yield from container.demux()
        return
    newest_shift = end = Fraction(0)
    shifts: dict[int, Fraction] = {}
    previous: dict[int, Fraction] = {}
    for packet in container.demux():
        if None not in (packet.pts, packet.dts) and packet.stream.type in ("video", "audio"):
            index, base = packet.stream.index, packet.time_base
            shift, stamp = shifts.setdefault(index, newest_shift), packet.dts * base
            if not -_BACKWARD_JUMP < stamp + shift - previous.get(index, stamp + shift) < _FORWARD_JUMP:
                if shift == newest_shift or abs(stamp + newest_shift - end) > _SAME_JUMP:
                    newest_shift = end - packet.pts * base
                shift = shifts[index] = newest_shift
            previous[index] = stamp + shift
            packet.pts, packet.dts = packet.pts + round(shift / base), packet.dts + round(shift / base)
            end = max(end, (packet.pts + (packet.duration or 0)) * base)
        yield packet


def video_packets(container: Any, stream: Any, name: str) -> Iterator[Any]:
    """To FFmpeg, a file that is cut short simply ends, so this raises the error."""
    first, last, torn = 0.0, 0.0, False
    longest_step, previous = 1 / float(stream.average_rate or 1), None
    for packet in continuous_packets(container):
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            base = float(packet.time_base)
            first, last = min(first, stamp * base), max(last, (stamp + (packet.duration or 0)) * base)
        torn = packet.is_corrupt if packet.size else torn
        if packet.stream.index == stream.index:
            if packet.dts is not None:
                longest_step = max(longest_step, (packet.dts - (previous or packet.dts)) * base)
                previous = packet.dts
            if not (torn and packet.size) or is_broadcast(container):
                yield packet
    # The last frame may be shown for longer than its packet says.
    reached, stated = last - first, _stated_seconds(container, stream)
    if 0 < reached < stated - 2 * longest_step - 0.05 or (torn and not is_broadcast(container)):
        where = f"at {reached:.1f} of {stated:.1f} s" if stated > reached else "in the middle of a frame"
        raise TrtfaceError(f"{name} is cut short: it ends {where}.", "Copy or download it again.")


def decode(packet: Any, skip_damage: bool) -> list[Any]:
    try:
        return list(packet.decode())
    except av.FFmpegError:
        if not skip_damage:
            raise
        return []


def _stated_seconds(container: Any, stream: Any) -> float:
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to the bytes that are there
        return float(stream.frames * stream.time_base) if stream.frames < _UNKNOWN_AVI_LENGTH else 0
    states_it = _STATE_THEIR_LENGTH & set(container.format.name.split(","))
    return (container.duration or 0) / av.time_base if states_it else 0
