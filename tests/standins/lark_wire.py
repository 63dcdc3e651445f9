"""Lark's frames, coded without the protobuf library so that the bot's are checked by other code."""

from collections.abc import Iterator
from dataclasses import dataclass


def _varint(number: int) -> bytes:
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0

    def varint() -> int:
        nonlocal at
        at += 1
        byte = data[at - 1]
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while at < len(data):
        number, kind = divmod(varint(), 8)
        value = varint()
        if kind == 2:
            value, at = data[at : at + value], at + value
        yield number, value


@dataclass
class Frame:
    seq_id: int
    log_id: int
    service: int
    method: int  # 0 for control, 1 for data
    headers: dict[str, str]
    payload: bytes = b""
    log_id_new: bytes = b""

    def encode(self) -> bytes:
        fields = list(enumerate((self.seq_id, self.log_id, self.service, self.method), 1))
        fields += [
            (5, _field(1, k.encode()) + _field(2, v.encode())) for k, v in self.headers.items()
        ]
        fields += [(8, self.payload), (9, self.log_id_new)]
        return b"".join(_field(*field) for field in fields)

    @classmethod
    def decode(cls, data: bytes) -> "Frame":
        """The first four fields are required, even where they are zero."""
        fields = list(_fields(data))
        headers = [dict(_fields(value)) for number, value in fields if number == 5]
        last = dict(fields)
        named = {header[1].decode(): header[2].decode() for header in headers}
        return cls(last[1], last[2], last[3], last[4], named, last.get(8, b""), last.get(9, b""))
