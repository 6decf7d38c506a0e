import struct
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter.endpoints.milter import wire
from nbfilter.errors import InputError

quick = settings(derandomize=True, deadline=None, max_examples=100)
words = st.integers(0, 2**32 - 1)


@quick
@given(st.lists(st.tuples(st.integers(0, 255), st.binary(max_size=40))), st.integers(1, 60))
def test_packets_survive_any_cutting(packets, size):
    stream = b"".join(wire.packet(bytes([command]), data) for command, data in packets)
    buffer, found = bytearray(), []
    for at in range(0, len(stream), size):
        buffer += stream[at : at + size]
        found += wire.take_packets(buffer)
    assert (found, buffer) == (packets, b"")


@quick
@given(st.binary(max_size=30))
def test_any_bytes_are_read_or_refused(data):
    with suppress(InputError):
        buffer = bytearray(data)
        packets = wire.take_packets(buffer)
        assert b"".join(wire.packet(bytes([command]), rest) for command, rest in packets) + buffer == data
    for read in (wire.negotiate, wire.read_header, wire.read_macros):
        with suppress(InputError):
            read(data)


@quick
@given(st.integers(2, 9), words, words)
def test_nothing_is_asked_that_was_not_offered(version, actions, steps):
    actions |= 0x11
    _, answer = wire.negotiate(struct.pack("!III", version, actions, steps))
    agreed, our_actions, our_steps = struct.unpack_from("!III", answer, 5)
    assert (agreed, our_actions & ~actions, our_steps & ~steps) == (min(version, 6), 0, 0)


def test_postfix_waits_only_at_data():
    terms, _ = wire.negotiate(struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
    assert terms.answered & set(b"MRTLB") == set(b"T")
