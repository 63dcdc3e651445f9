"""A connection to the NATS server. It never reconnects by itself: its owner starts afresh."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from ..problems import Problem
from . import subjects
from .messages import LARGEST

logging.getLogger("nats").setLevel(logging.CRITICAL)  # we name its errors ourselves

DEADLINE = 5
# Unacknowledged messages of one node. The server cuts off a gateway that falls 64 MB behind.
IN_FLIGHT = 16
MOST_STORED = 100  # messages of one node; further ones wait on the node
MOST_UNREAD = 16_000_000  # bytes of one subscription in the client; further messages are dropped
_FULL = 10077
_CONSUMER = "gateway"


class BrokerDown(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


class NobodyListens(Exception):
    """It is certain that the message reached nobody, and no stream has kept it."""


@dataclass(frozen=True)
class Broker:
    url: str
    user: str
    password: str = field(repr=False)
    trust: ssl.SSLContext


class Received:
    def __init__(self, message: Msg, connection: "Connection") -> None:
        self.subject, self.data = message.subject, message.data
        self._reply, self._connection = message.reply, connection

    async def acknowledge(self) -> None:
        """A sender picks the subject for replies, so only the expected kind is ever used."""
        if self._reply.startswith("$JS.ACK."):
            await self._connection.publish(self._reply, b"")

    async def respond(self, data: bytes) -> None:
        if self._reply.startswith(f"{subjects.inbox(subjects.GATEWAY)}."):
            await self._connection.publish(self._reply, data)


class Connection:
    def __init__(self, client: Client, broker: Broker, closed: asyncio.Event) -> None:
        self._client, self._url, self._closed = client, broker.url, closed
        self._streams = client.jetstream(timeout=DEADLINE)
        self._subscribed: set[str] = set()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            yield
        except (nats.errors.NoRespondersError, NoStreamResponseError):
            raise NobodyListens from None
        except TimeoutError:
            raise
        except (nats.errors.Error, OSError) as error:
            if isinstance(error, APIError) and error.err_code == _FULL:
                raise NobodyListens from None
            raise BrokerDown(_problem(error, self._url)) from None

    async def until_lost(self) -> None:
        await self._closed.wait()
        raise BrokerDown(Problem("broker_down", self._url))

    async def listen(self, subject: str, hear: Callable[[Received], None]) -> None:
        async def heard(message: Msg) -> None:
            hear(Received(message, self))

        with self._calling():
            await self._client.subscribe(subject, cb=heard, pending_bytes_limit=MOST_UNREAD)

    async def publish(self, subject: str, data: bytes) -> None:
        with self._calling():
            await self._client.publish(subject, data)

    async def ping(self, within: float) -> bool:
        """Whether the server answers. A frozen one keeps its connections open."""
        with suppress(BrokerDown, TimeoutError), self._calling():
            await self._client.flush(within)  # pyright: ignore[reportArgumentType]
            return True
        return False

    def give_up(self) -> None:
        self._closed.set()

    async def ask(self, subject: str, data: bytes, within: float) -> bytes:
        with self._calling():
            return (await self._client.request(subject, data, within)).data

    async def store(self, node: str, data: bytes, message_id: str) -> None:
        """Returns once the node's stream has it."""
        headers = {"Nats-Msg-Id": message_id}
        with self._calling():
            await self._streams.publish(subjects.up(node), data, headers=headers)

    async def read_stream(self, node: str, hear: Callable[[Received], None]) -> None:
        """Creates the node's stream, and reads it from the oldest unacknowledged message."""
        name, deliver = subjects.stream(node), subjects.delivered(node)
        stream = api.StreamConfig(
            name=name,
            subjects=[subjects.up(node)],
            retention=api.RetentionPolicy.WORK_QUEUE,
            discard=api.DiscardPolicy.NEW,
            max_msgs=MOST_STORED,
            max_msg_size=LARGEST + 1000,
        )
        with self._calling():
            try:
                await self._streams.update_stream(stream)
            except NotFoundError:
                await self._streams.add_stream(stream)
            with suppress(NotFoundError):  # an old consumer would wait before it redelivers
                await self._streams.delete_consumer(name, _CONSUMER)
            if node not in self._subscribed:
                self._subscribed.add(node)
                await self.listen(deliver, hear)
            await self._streams.add_consumer(
                name,
                durable_name=_CONSUMER,
                deliver_subject=deliver,
                ack_policy=api.AckPolicy.EXPLICIT,
                max_ack_pending=IN_FLIGHT,
            )

    async def drop_stream(self, node: str) -> None:
        with self._calling(), suppress(NotFoundError):
            await self._streams.delete_stream(subjects.stream(node))


def _problem(error: BaseException, url: str) -> Problem:
    if isinstance(error, ssl.SSLError):
        return Problem("broker_certificate", url)
    if isinstance(error, nats.errors.SecureConnWantedError):
        return Problem("broker_plain", url)
    if "authorization" in str(error).lower():
        return Problem("broker_password", url)
    if isinstance(error, APIError):
        return Problem("broker_streams", error.description or "JetStream is off")
    return Problem("broker_down", url)


@asynccontextmanager
async def connected(broker: Broker) -> AsyncIterator[Connection]:
    client, closed, errors = Client(), asyncio.Event(), list[BaseException]()

    async def on_close() -> None:
        closed.set()

    async def on_error(error: Exception) -> None:
        errors[:] = [error]

    try:
        try:
            async with asyncio.timeout(2 * DEADLINE):
                await client.connect(
                    broker.url,
                    user=broker.user,
                    password=broker.password,
                    tls=broker.trust,
                    inbox_prefix=subjects.inbox(broker.user),
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    connect_timeout=DEADLINE,
                    ping_interval=10,
                    closed_cb=on_close,
                    disconnected_cb=on_close,
                    error_cb=on_error,
                )
        except (nats.errors.Error, OSError) as error:
            raise BrokerDown(_problem(errors[0] if errors else error, broker.url)) from None
        yield Connection(client, broker, closed)
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.close(), 1)
