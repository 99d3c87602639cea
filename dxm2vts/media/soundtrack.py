"""The sound track of an output: the source's, copied where the container holds it, or new samples."""

from collections.abc import Generator, Iterable, Iterator
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.container import OutputContainer

from dxm2vts.errors import InputError
from dxm2vts.media.audio import Sound, audio_frame, layout_of, samples_of
from dxm2vts.media.container import kind_of, open_input, packets_of, sound_stream
from dxm2vts.media.info import MediaInfo

# What players expect in each container. FFmpeg would put more in, such as MP2 in MP4, which browsers leave silent.
_COPIED = {
    "mp4": {"aac", "mp3", "ac3", "eac3", "alac", "opus", "flac"},
    "mov": {"aac", "mp3", "ac3", "eac3", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be"},
    "matroska": {"aac", "mp2", "mp3", "ac3", "eac3", "alac", "opus", "flac", "vorbis", "pcm_s16le", "pcm_s24le"},
    "webm": {"opus", "vorbis"},
}
_LOSSLESS = {"mp4": "alac", "mov": "alac", "matroska": "flac", "wav": "pcm_f32le"}
# Without the tools that swap detail for like-sounding noise, the waveform is about 5 dB truer, and encoding is quicker.
_AAC_OPTIONS = {"aac_coder": "fast", "aac_pns": "0", "aac_is": "0", "aac_tns": "0"}
_MOST_CHANNELS = 8  # The limit of FLAC and ALAC; broadcast masters have 16, with the programme first.
_BITS_A_SAMPLE = 2  # 96 kbit/s for each channel at 48 kHz

Track = Generator[av.Packet | None, None, None]


def source_track(output: OutputContainer, source: MediaInfo, lossless: bool) -> Track:
    """The packets of `source`'s sound. The first item is None: by then the stream has been added to `output`."""
    zero = source.first_frame_time - source.sound_lead
    with open_input(source.sound_path) as container:
        stream = sound_stream(source.path, container, source.audio_track)
        if stream is None or not stream.time_base:
            return
        name = stream.cctx.codec.canonical_name
        # AVI and transport streams frame their packets in ways that other containers do not take, or restart the clock.
        portable = kind_of(container) in ("mov", "matroska")
        if name not in _COPIED[output.format.name] or not portable:
            blocks = samples_of(container, stream, zero, source)
            yield from _encoded(output, blocks, stream.cctx.sample_rate, stream.cctx.channels, lossless, Fraction(0))
            return
        copy = output.add_stream_from_template(stream)
        yield None
        shift, last = round(zero / stream.time_base), None
        for packet in packets_of(container, stream):
            if packet.size and packet.pts is not None:
                last = packet.pts - shift if last is None else max(packet.pts - shift, last + 1)
                packet.pts = packet.dts = last
                packet.stream = copy
                yield packet


def new_track(output: OutputContainer, sound: Sound | Iterable[Sound], lossless: bool, start: Fraction) -> Track:
    """Like `source_track`, for samples that begin at `start` seconds."""
    blocks = iter([sound] if isinstance(sound, Sound) else sound)
    if (first := next(blocks, None)) is not None:
        samples = map(_checked, chain([first], blocks))
        yield from _encoded(output, samples, first.rate, len(_checked(first)), lossless, start)


def _checked(sound: Sound) -> np.ndarray:
    if sound.samples.ndim != 2 or not sound.samples.is_floating_point() or len(sound.samples) > 64:
        got = f"{sound.samples.dtype} {tuple(sound.samples.shape)}"
        raise InputError(f"expected sound as float (channels, samples), got {got}")
    return sound.samples.float().numpy(force=True)


def _encoded(
    output: OutputContainer, blocks: Iterable[np.ndarray], rate: int, channels: int, lossless: bool, start: Fraction
) -> Iterator[av.Packet | None]:
    kind = output.format.name
    name = "libopus" if kind == "webm" else _LOSSLESS[kind] if lossless else "aac"
    rates = av.Codec(name, "w").audio_rates or [rate]
    stream = output.add_stream(name, rate=min((r for r in rates if r >= rate), default=max(rates)))
    assert isinstance(stream, av.AudioStream)
    stream.cctx.layout = layout_of(channels := min(channels, _MOST_CHANNELS))
    stream.cctx.thread_count = 1  # Also that of the encoder's own resampler, which outlives the file.
    if not lossless:
        stream.cctx.bit_rate = _BITS_A_SAMPLE * channels * max(stream.cctx.rate, 24_000)
        stream.cctx.options = dict(_AAC_OPTIONS) if name == "aac" else {}
    yield None
    position = round(start * rate)
    for block in blocks:
        for offset in range(0, block.shape[1], rate):  # A second at a time, to stay in step with the picture.
            frame = audio_frame(block[:channels, offset : offset + rate], rate)
            frame.pts, frame.time_base = position, Fraction(1, rate)
            position += frame.samples
            yield from stream.encode(frame)
    yield from stream.encode(None)
