"""Prints each peer's name, CPU seconds and number of values extracted. su.lua does the same work."""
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


def measure(extract, pages):
    start = time.process_time()
    count = sum(len(extract(page)) for page in pages)
    return time.process_time() - start, count


pages = [Path(path).read_bytes() for path in sys.argv[1:]]
for name, extract in [("parsel", with_parsel), ("BeautifulSoup", with_beautifulsoup)]:
    print(name, *min(measure(extract, pages) for _ in range(3)))
