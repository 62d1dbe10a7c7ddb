"""Draw pictures on a running ComfyUI. Only its address is used: no proxy, and no redirect."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import aiohttp

from . import Problem
from .arms import Job
from .events import ENDS, Drawn, Event, check_accepted, check_finished, measured, picture_file

SILENCE = 30  # seconds without an event, after which the job is looked for in the queue
TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=10)


class Unreachable(Problem):
    """The server is down, or has forgotten a job. Both happen when it restarts."""


@dataclass(frozen=True)
class Client:
    url: str

    def get(self, path: str) -> Any:
        answer = self.run(self.request, "GET", path)
        try:
            return json.loads(answer)
        except ValueError as error:
            raise Problem(f"{self.url} does not answer as ComfyUI does. Check --server.") from error

    def draw(self, job: Job) -> Drawn:
        return self.run(self.follow, job)

    def run(self, action: Any, *arguments: Any) -> Any:
        async def in_session() -> Any:
            async with aiohttp.ClientSession(timeout=TIMEOUT) as session:
                return await action(session, *arguments)

        try:
            return asyncio.run(in_session())
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "it does not answer"
            raise Unreachable(f"Cannot reach ComfyUI at {self.url}: {cause}. Start it, or check --server.") from error

    async def request(self, session: aiohttp.ClientSession, method: str, path: str, **options: Any) -> bytes:
        async with session.request(method, self.url + path, allow_redirects=False, **options) as response:
            if response.status >= 500:  # as from a proxy in front of a server that is restarting
                response.raise_for_status()
            if response.status != 200 and (path, response.status) != ("/prompt", 400):
                raise Problem(f"{self.url}{path} answers {response.status} {response.reason}. Check --server.")
            return await response.read()

    async def follow(self, session: aiohttp.ClientSession, job: Job) -> Drawn:
        key = str(uuid4())  # of the prompt and of its client
        body = {"prompt": job.graph, "prompt_id": key, "client_id": key, "extra_data": {"preview_method": "none"}}
        async with session.ws_connect(f"{self.url}/ws?clientId={key}", max_msg_size=0) as socket:
            await socket.receive(TIMEOUT.total)  # the greeting, after which no event is missed
            try:
                check_accepted(job, json.loads(await self.request(session, "POST", "/prompt", json=body)))
                events = await self.events(session, socket, key)
            except Problem, asyncio.CancelledError:  # the second is Ctrl-C
                with suppress(aiohttp.ClientError, TimeoutError):
                    await self.request(session, "POST", "/queue", json={"delete": [key]})
                    await self.request(session, "POST", "/interrupt", json={"prompt_id": key})
                raise
        check_finished(events[-1])
        return measured(job, events, await self.request(session, "GET", "/view", params=picture_file(job, events)))

    async def events(
        self, session: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse, key: str
    ) -> list[Event]:
        """Those of one prompt, to its end."""
        events: list[Event] = []
        while not events or events[-1].kind not in ENDS:
            try:
                message = await socket.receive(SILENCE)
            except TimeoutError:
                if key.encode() in await self.request(session, "GET", "/queue"):
                    continue
                raise Unreachable("The picture has gone from ComfyUI's queue.") from None
            if message.type is aiohttp.WSMsgType.TEXT:
                event = message.json()
                if isinstance(data := event.get("data"), dict) and data.get("prompt_id") == key:
                    events.append(Event(event["type"], data, time.perf_counter()))
            elif message.type is not aiohttp.WSMsgType.BINARY:
                raise Unreachable(f"ComfyUI at {self.url} has closed the connection.")
        return events
