"""Prints the CPU seconds that a peer takes for the work of cases/html.lua. Usage: peers.py PEER FILE..."""
import json
import sys
import time
from pathlib import Path

from bs4 import BeautifulSoup
from parsel import Selector

TEXTS = ["h1, h2, h3", "div.body p > code", "table tr:nth-child(odd) td"]


def with_parsel(page):
    document = Selector(text=page.decode(errors="replace"))
    links = document.css("a[href]::attr(href)").getall()
    return links + [text for css in TEXTS for text in document.css(css).xpath("normalize-space()").getall()]


def with_beautifulsoup(page):
    document = BeautifulSoup(page.decode(errors="replace"), "html5lib")
    links = [node["href"] for node in document.select("a[href]")]
    return links + [" ".join(node.get_text().split()) for css in TEXTS for node in document.select(css)]


def measure(work, texts):
    start = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - start


# BeautifulSoup is too slow to repeat.
PEERS = {"parsel": (with_parsel, 3), "BeautifulSoup": (with_beautifulsoup, 1), "Python": (json.loads, 3)}
work, rounds = PEERS[sys.argv[1]]
texts = [Path(path).read_bytes() for path in sys.argv[2:]]
print(min(measure(work, texts) for _ in range(rounds)))
