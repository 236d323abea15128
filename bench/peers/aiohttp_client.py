"""A careful aiohttp client: a fixed pool, no slot held while backing off, and the same JSON lines as su-lua.

Usage: aiohttp_client.py LIST OUTPUT SLOTS [--store FILE]
With --store it also appends a compressed copy of each page to FILE, as su-lua keeps one in its job.
"""
import asyncio
import json
import os
import random
import ssl
import sys

import aiohttp
import uvloop

TRANSIENT = {403, 408, 429, 500, 502, 503, 504, 523}


def open_store(path):
    """Returns a function that keeps a page. The import is here, so that a client that stores nothing does not pay."""
    import zstandard

    # Unbuffered, since a page that is paid for must outlast a kill.
    compressor, file = zstandard.ZstdCompressor(level=1), open(path, "ab", buffering=0)
    return lambda body: file.write(compressor.compress(body))


async def fetch(session, slots, url, keep):
    for attempt in range(1, 6):
        try:
            async with slots, session.post("/getPageSource", params={"url": url}) as answer:
                body = await answer.read()
            if answer.status == 200:
                if keep:
                    keep(body)
                return {"url": url, "ok": True, "status": 200, "attempts": attempt, "body": body.decode()}
            if answer.status not in TRANSIENT:
                break
        except (aiohttp.ClientError, asyncio.TimeoutError):
            pass
        if attempt < 5:
            await asyncio.sleep(2 ** (attempt - 1) * random.uniform(0.75, 1.25))
    return {"url": url, "ok": False, "attempts": attempt}


async def main(list_path, output_path, limit, keep):
    slots = asyncio.Semaphore(limit)
    context = ssl.create_default_context(cafile=os.environ["SU_CACERT"])
    async with aiohttp.ClientSession(
        os.environ["SCRAPEUNBLOCKER_BASE_URL"],
        connector=aiohttp.TCPConnector(limit=limit, ssl=context),
        headers={"x-scrapeunblocker-key": os.environ["SCRAPEUNBLOCKER_KEY"]},
    ) as session:
        with open(list_path) as urls, open(output_path, "w") as output:

            async def work():
                for line in urls:
                    output.write(json.dumps(await fetch(session, slots, line.strip(), keep)) + "\n")

            await asyncio.gather(*(work() for _ in range(2 * limit)))


uvloop.install()
store = open_store(sys.argv[5]) if sys.argv[4:5] == ["--store"] else None
asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), store))
