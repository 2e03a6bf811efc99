"""Copying a video file's sound into its drawn or blurred copy."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from trtface.media.inputs.packets import continuous_packets, decode, is_broadcast

_COPYABLE = {"webm": {"opus", "vorbis"}, "avi": {"mp3", "ac3", "pcm_s16le"}}
_USUALLY_COPYABLE = {"aac", "mp3", "ac3", "eac3"}


@dataclass
class _Track:
    stream: Any
    encoded_again: bool
    last_stamp: int | None = None


class SoundCopier:
    def __init__(self, source: Any, output: Any, first_picture: Fraction) -> None:
        self._output, self._lossy_source = output, is_broadcast(source)
        self._tracks: dict[int, _Track] = {}
        self.start = first_picture  # the source's time at which the copy begins
        # A phone's second, spatial track is of a kind that FFmpeg does not know.
        for each in (each for each in source.streams.audio if each.codec_context is not None):
            if each.codec_context.codec.canonical_name in _COPYABLE.get(output.format.name, _USUALLY_COPYABLE):
                self._tracks[each.index] = _Track(output.add_stream_from_template(each), False)
            else:
                codec = "libopus" if output.format.name == "webm" else "aac"
                self._tracks[each.index] = _Track(output.add_stream(codec, 48_000, layout="stereo"), True)
            self.start = min(self.start, max(each.start_time or 0, 0) * each.time_base)
        self._packets = continuous_packets(source) if self._tracks else iter(())

    def copy(self, until: Fraction | None) -> None:
        """Up to this time of the copy, or to the end."""
        for packet in self._packets:
            if (track := self._tracks.get(packet.stream.index)) is None:
                continue
            shift = round(self.start / packet.stream.time_base)
            reached = None if packet.pts is None else (packet.pts - shift) * packet.time_base
            if packet.dts is not None:
                if track.last_stamp is not None and packet.dts <= track.last_stamp:  # recordings overlap at a join
                    continue
                track.last_stamp = packet.dts
            (self._encode if track.encoded_again else self._pass_on)(packet, track.stream, shift)
            if until is not None and reached is not None and reached > until:
                return

    def _encode(self, packet: Any, stream: Any, shift: int) -> None:
        for sound in decode(packet, self._lossy_source or packet.is_corrupt):
            sound.pts = None if sound.pts is None else sound.pts - shift
            self._output.mux(stream.encode(sound))
        if not packet.size:
            self._output.mux(stream.encode(None))

    def _pass_on(self, packet: Any, stream: Any, shift: int) -> None:
        # After a lost packet, FFmpeg's mark of corruption misses some damaged ones, so the decoder is asked.
        if packet.size and packet.dts is not None and (not self._lossy_source or decode(packet, skip_damage=True)):
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            self._output.mux(packet)
