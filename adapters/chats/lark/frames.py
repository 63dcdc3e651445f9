"""The protobuf frames of Lark's long connection."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

CONTROL, DATA = 0, 1
MOST_PARTS = 1000
MOST_UNFINISHED = 20

_Field = descriptor_pb2.FieldDescriptorProto


def _frame_class() -> Any:
    """Only the fields that we use. The library keeps the rest, so an answer carries them back."""
    file = descriptor_pb2.FileDescriptorProto(name="lark.proto", syntax="proto2")
    header, frame = file.message_type.add(name="Header"), file.message_type.add(name="Frame")
    for owner, number, name, kind in (
        (header, 1, "key", _Field.TYPE_STRING),
        (header, 2, "value", _Field.TYPE_STRING),
        (frame, 1, "seq_id", _Field.TYPE_UINT64),
        (frame, 2, "log_id", _Field.TYPE_UINT64),
        (frame, 3, "service", _Field.TYPE_INT32),
        (frame, 4, "method", _Field.TYPE_INT32),
        (frame, 8, "payload", _Field.TYPE_BYTES),
    ):
        owner.field.add(name=name, number=number, type=kind, label=_Field.LABEL_OPTIONAL)
    headers = frame.field.add(name="headers", number=5, type_name="Header")
    headers.type, headers.label = _Field.TYPE_MESSAGE, _Field.LABEL_REPEATED
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Frame"))


_Wire = _frame_class()


class Frame:
    def __init__(self, data: bytes) -> None:
        try:
            self._wire = _Wire.FromString(data)
        except DecodeError:
            raise ValueError("not a frame") from None
        self.method: int = self._wire.method
        self.payload: bytes = self._wire.payload
        self.headers: Mapping[str, str] = {h.key: h.value for h in self._wire.headers}

    def answer(self, payload: bytes, milliseconds: int) -> bytes:
        """An acknowledgement is the same frame, with another payload."""
        self._wire.payload = payload
        self._wire.headers.add(key="biz_rt", value=str(milliseconds))
        return self._wire.SerializeToString()


def ping(service: int) -> bytes:
    frame = _Wire(seq_id=0, log_id=0, service=service, method=CONTROL)
    frame.headers.add(key="type", value="ping")
    return frame.SerializeToString()


class Joiner:
    """A large event comes in several frames, in any order."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[str, int], dict[int, bytes]] = {}

    def whole(self, frame: Frame) -> bytes | None:
        total, at = int(frame.headers.get("sum", 1)), int(frame.headers.get("seq", 0))
        if total <= 1:
            return frame.payload
        if not 0 <= at < total <= MOST_PARTS:
            raise ValueError("no such part")
        event = frame.headers.get("message_id", ""), total
        parts = self._unfinished.setdefault(event, {})
        parts[at] = frame.payload
        if len(parts) == total:
            del self._unfinished[event]
            return b"".join(parts[number] for number in range(total))
        if len(self._unfinished) > MOST_UNFINISHED:  # unacknowledged, it will come again
            del self._unfinished[next(iter(self._unfinished))]
        return None
